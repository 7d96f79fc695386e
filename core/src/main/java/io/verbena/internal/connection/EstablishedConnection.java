package io.verbena.internal.connection;

import io.verbena.transport.ChosenPath;
import java.util.UUID;

/**
 * A connection that is ready for use.
 *
 * @param terms what the peer's owner said of itself
 * @param serial a random number that the peer drew for this connection
 */
public record EstablishedConnection(
        UUID peer, RcConnection connection, HandshakeFields terms, long serial, ChosenPath path) {}

package io.verbena.provider.spi;

import io.verbena.base.RdmaException;

/** Something that has happened to a connection. */
public sealed interface ConnectionEvent {
    ConnectionHandle connection();

    /** What the peer has proposed. The depths are the peer's own, as in {@link ConnectionParameters}. */
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    record Proposal(int responderResources, int initiatorDepth, byte[] privateData) {}

    /** A caller has come. Whoever takes this event closes the new connection. */
    record Requested(ConnectionHandle connection, ListenerHandle listener, Proposal proposal)
            implements ConnectionEvent {}

    /** The listener has accepted. The queue pair has to move to RTS now. */
    record Accepted(ConnectionHandle connection, Proposal proposal) implements ConnectionEvent {}

    /** The connection stands. At a caller, this comes only on iWARP, in place of {@link Accepted}, and with private data. */
    @SuppressWarnings("ArrayRecordComponent")
    record Established(ConnectionHandle connection, byte[] privateData) implements ConnectionEvent {}

    /** The peer has refused, for one of the {@link RejectReasons}. */
    @SuppressWarnings("ArrayRecordComponent")
    record Rejected(ConnectionHandle connection, int reason, byte[] privateData) implements ConnectionEvent {}

    record Disconnected(ConnectionHandle connection) implements ConnectionEvent {}

    record TimedOut(ConnectionHandle connection) implements ConnectionEvent {}

    record Failed(ConnectionHandle connection, RdmaException failure) implements ConnectionEvent {}
}

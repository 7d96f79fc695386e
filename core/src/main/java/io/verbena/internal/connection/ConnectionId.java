package io.verbena.internal.connection;

import java.util.UUID;

/**
 * Tells one of an endpoint's connections from the others.
 *
 * @param number 0 for the shared connection, of which two endpoints have at most one. The caller of an independent
 *     connection draws any other number at random
 */
public record ConnectionId(UUID peer, long number) {
    public static final long SHARED = 0;

    public boolean isIndependent() {
        return number != SHARED;
    }
}

package io.verbena.provider.spi;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Mtu;
import io.verbena.base.Route;

/**
 * What one end proposes for a connection. A listener's retry count, MTU and route have no effect, as the caller's hold for both.
 *
 * @param responderResources how many READs and atomics this end serves at once
 * @param initiatorDepth how many it has outstanding at most
 * @param rnrRetryCount how often the peer is to resend a message for which this end has no receive
 * @param route has the traffic class, hop limit, service level and flow label, and no destination
 * @param timeoutNanos how long this end waits for the peer's next message
 */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
public record ConnectionParameters(
        int queuePair,
        int responderResources,
        int initiatorDepth,
        int ackTimeout,
        int retryCount,
        int rnrRetryCount,
        boolean hasSharedReceives,
        Mtu mtu,
        Route route,
        long timeoutNanos,
        byte[] privateData) {
    // How much of a program's private data each message holds.
    public static final int REQUEST_BYTES = 56;
    public static final int RESPONSE_BYTES = 196;
    public static final int REJECTION_BYTES = 148;

    /** A request that the program has not answered within this time is dropped. A Linux caller has given up by then. */
    public static final long ANSWER_NANOS = SECONDS.toNanos(120);

    /** How long an end waits for the peer to confirm a disconnection. */
    public static final long DISCONNECT_NANOS = SECONDS.toNanos(5);
}

package io.verbena.link;

import io.verbena.site.Adapter;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.QueuePairOptions;

/** Turns a context's options into a queue pair's. */
public final class QueuePairs {
    private static final long TIMEOUT_UNIT_NANOS = 4096;
    // Soft-RoCE takes seven retries to mean for ever.
    private static final int MOST_ATTEMPTS = 7;
    private static final int LEAST_ATTEMPTS = 5;

    private QueuePairs() {}

    /** A pair with these options gives up on a silent peer after the peer timeout, or at most 1.43 times that. */
    public static QueuePairOptions.Builder optionsFor(Adapter adapter, ContextOptions options) {
        long patience = options.peerTimeout().toNanos();
        int exponent = 1;
        while ((TIMEOUT_UNIT_NANOS << exponent) * MOST_ATTEMPTS < patience) exponent++;
        long attempts = Math.max(LEAST_ATTEMPTS, Math.ceilDiv(patience, TIMEOUT_UNIT_NANOS << exponent));
        return QueuePairOptions.builder()
                .path(adapter.path)
                .trafficClass(options.trafficClass())
                .serviceLevel(options.serviceLevel())
                .hopLimit(options.hopLimit())
                .timeout(exponent)
                .retryCount((int) attempts - 1);
    }
}

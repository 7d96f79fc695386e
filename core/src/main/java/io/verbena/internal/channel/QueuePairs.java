package io.verbena.internal.channel;

import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapter;
import io.verbena.provider.spi.ByteStream;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairOptions;

/** The queue pair options that follow from a context's, and the ways to connect and stop a queue pair. */
public final class QueuePairs {
    private static final long TIMEOUT_UNIT_NANOS = 4096;
    // Soft-RoCE takes seven retries to mean for ever.
    private static final int MAX_ATTEMPTS = 7;
    private static final int MIN_ATTEMPTS = 5;

    private QueuePairs() {}

    /** A pair with these options gives up on a silent peer after the peer timeout, or at most 1.43 times that. */
    public static QueuePairOptions.Builder optionsFor(Adapter adapter, ContextOptions options) {
        long timeoutNanos = options.peerTimeout().toNanos();
        int exponent = 1;
        while ((TIMEOUT_UNIT_NANOS << exponent) * MAX_ATTEMPTS < timeoutNanos) exponent++;
        long attempts = Math.max(MIN_ATTEMPTS, Math.ceilDiv(timeoutNanos, TIMEOUT_UNIT_NANOS << exponent));
        return QueuePairOptions.builder()
                .path(adapter.path)
                .trafficClass(options.trafficClass())
                .serviceLevel(options.serviceLevel())
                .hopLimit(options.hopLimit())
                .timeout(exponent)
                .retryCount((int) attempts - 1);
    }

    /** Connects a queue pair of the {@code tcp} device, which takes over the connection, to the pair at its other end. */
    public static void connectOver(ConnectedQueuePair pair, ByteStream connection) {
        pair.connect(pair.address());
        InternalAccess.handle(pair).attach(connection);
    }

    /** Makes the device stop the pair's work and flush it, whatever its state. */
    public static void stop(QueuePair pair) {
        try {
            if (pair.state() != QueuePairState.RESET) pair.modify(QueuePairState.ERROR);
        } catch (RdmaException _) {
            // The device has failed, which has stopped the work too.
        }
    }
}

package io.verbena.soft;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairAttributes.Name;
import io.verbena.spi.Rights;

/**
 * A queue pair's attributes, with those that the data path needs worked out.
 *
 * @param rights the remote operations that the queue pair serves
 */
public record Settings(QueuePairAttributes attributes, int rights, int queueKey) {
    /** As an RNR retry count, this means for ever. */
    public static final int RETRY_FOR_EVER = 7;

    static final Settings NONE = new Settings(QueuePairAttributes.none(), Rights.NONE, 0);

    Settings with(QueuePairAttributes changes) {
        QueuePairAttributes all = attributes.toBuilder().setAll(changes).build();
        boolean servesFetches = all.has(Name.RESPONDER_READ_DEPTH) && all.responderReadDepth() > 0;
        int granted = all.has(Name.ACCESS) ? Rights.of(all.access()) : Rights.NONE;
        return new Settings(
                all,
                granted & (servesFetches ? Rights.ANY_REMOTE : Rights.REMOTE_WRITE),
                all.has(Name.QUEUE_KEY) ? all.queueKey() : 0);
    }

    /** The wait for an acknowledgement, or {@link Service#NEVER}. */
    public long timeoutNanos() {
        return attributes.timeout() == 0 ? Service.NEVER : 4096L << attributes.timeout();
    }

    /** Decodes an RNR timer. From 0.02 ms on, the codes go up in steps of 1.5 and 4/3 in turn; 0 comes after 31. */
    public static long rnrDelayNanos(int code) {
        int step = code == 0 ? 32 : code;
        return step == 1 ? 10_000 : (step % 2 == 0 ? 10_000L : 15_000L) << (step / 2);
    }

    /** A Q_Key with its top bit set stands for the sending queue pair's own. */
    public int queueKeyFor(int requested) {
        return requested < 0 ? queueKey : requested;
    }
}

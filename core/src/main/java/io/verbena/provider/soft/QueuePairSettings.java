package io.verbena.provider.soft;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairAttributes.Name;
import io.verbena.provider.spi.AccessFlags;

/**
 * A queue pair's attributes, with the values that the data path needs computed in advance.
 *
 * @param rights the remote operations that the queue pair serves
 */
public record QueuePairSettings(QueuePairAttributes attributes, int rights, int queueKey) {
    /** The RNR retry count that means "no limit". */
    public static final int RNR_RETRY_FOREVER = 7;

    static final QueuePairSettings NONE = new QueuePairSettings(QueuePairAttributes.none(), AccessFlags.NONE, 0);

    QueuePairSettings with(QueuePairAttributes changes) {
        QueuePairAttributes all = attributes.toBuilder().setAll(changes).build();
        boolean servesReadsAndAtomics = all.has(Name.RESPONDER_READ_DEPTH) && all.responderReadDepth() > 0;
        int granted = all.has(Name.ACCESS) ? AccessFlags.of(all.access()) : AccessFlags.NONE;
        return new QueuePairSettings(
                all,
                granted & (servesReadsAndAtomics ? AccessFlags.ANY_REMOTE : AccessFlags.REMOTE_WRITE),
                all.has(Name.QUEUE_KEY) ? all.queueKey() : 0);
    }

    /** Returns how long to wait for an acknowledgement, or {@link WorkerService#NEVER}. */
    public long timeoutNanos() {
        return attributes.timeout() == 0 ? WorkerService.NEVER : 4096L << attributes.timeout();
    }

    /** Decodes an RNR timer. From 0.02 ms on, delays grow by 3/2 and 4/3 in turn. Code 0 is the longest. */
    public static long rnrDelayNanos(int code) {
        int step = code == 0 ? 32 : code;
        return step == 1 ? 10_000 : (step % 2 == 0 ? 10_000L : 15_000L) << (step / 2);
    }

    /** A requested Q_Key with its top bit set means "use the sending queue pair's Q_Key". */
    public int queueKeyFor(int requested) {
        return requested < 0 ? queueKey : requested;
    }
}

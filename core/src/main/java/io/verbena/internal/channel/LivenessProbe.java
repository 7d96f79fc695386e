package io.verbena.internal.channel;

import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.time.Duration;

/**
 * Keeps the peer timeout in software, where a NIC's own timeout cannot be trusted. It sends empty WRITEs, which the peer's
 * device answers however busy the peer is. They need a queue pair of their own: on the connection's, they could wait without
 * limit behind a message for which a live peer has posted no receive.
 */
public final class LivenessProbe {
    public static final String SILENT =
            "The peer's device has not answered within the peer timeout: it is dead or unreachable, or the peer has dropped the connection.";

    private static final int CHECKS_PER_TIMEOUT = 4;
    private static final RemoteRegion NOWHERE = RemoteRegion.of(0, 0, 0);

    public final RcQueuePair pair;

    /** The owner calls {@link #check} at least this often. */
    public final long periodNanos;

    private final Region anyRegion;
    private final long maxSilentNanos;
    private long silentNanos;
    private long checkedAt;
    private boolean isAnswerDue;
    private boolean hasFailed;

    /** @param anyRegion stands in for a buffer, and is not accessed */
    public LivenessProbe(RcQueuePair pair, Region anyRegion, Duration peerTimeout) {
        this.pair = pair;
        this.anyRegion = anyRegion;
        this.periodNanos = peerTimeout.toNanos() / CHECKS_PER_TIMEOUT;
        // The margin lets the NIC resend once more after a pause of just under the peer timeout.
        this.maxSilentNanos = peerTimeout.toNanos() / 5 * 7;
    }

    /** On iWARP no message waits for a receive, so {@link IwarpFraming} probes on the connection's own queue pair. */
    public static boolean isNeededOn(Adapter adapter) {
        return !adapter.device.supports(Capability.EXACT_TIMEOUTS) && !adapter.isIwarp();
    }

    /** Returns the options for the probe's queue pair, which goes the same way as the connection's. */
    public static QueuePairOptions optionsBeside(QueuePairOptions connection) {
        return connection.toBuilder()
                .sharedReceiveQueue(null)
                .sendDepth(1)
                .receiveDepth(1)
                .sendPieces(1)
                .inlineBytes(0)
                .readDepth(0)
                .build();
    }

    public void onCompletion(Completion completion) {
        isAnswerDue = false;
        hasFailed |= !completion.isSuccess();
    }

    /** Returns false once the peer counts as dead. A late check counts as one period, since this process may have paused. */
    public boolean check(long now) {
        silentNanos = isAnswerDue ? silentNanos + Math.min(now - checkedAt, periodNanos) : 0;
        checkedAt = now;
        try {
            if (!isAnswerDue && !hasFailed) isAnswerDue = pair.tryWrite(0, anyRegion, 0, 0, NOWHERE, 0);
        } catch (RdmaException _) {
            hasFailed = true;
        }
        return !hasFailed && silentNanos < maxSilentNanos;
    }
}

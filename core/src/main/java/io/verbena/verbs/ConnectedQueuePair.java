package io.verbena.verbs;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Route;
import io.verbena.provider.spi.WorkOpcodes;

/** A queue pair with exactly one peer. This class has the operations that RC and UC queue pairs share. */
public abstract class ConnectedQueuePair extends QueuePair {
    ConnectedQueuePair(QueuePairType type, Dependencies dependencies) {
        super(type, dependencies);
    }

    /**
     * Connects to {@code peer} by moving from RESET or INIT to RTS. Uses the {@link #options}, and the smaller of the
     * two ends' MTUs and read depths. This call does not contact or wait for the peer, which must itself connect to
     * this queue pair's {@link #address}.
     */
    public final void connect(QueuePairAddress peer) {
        if (peer.type() != type()) {
            throw new IllegalArgumentException(
                    "An %s queue pair cannot connect to an %s. Both ends need the same type.".formatted(type(), peer));
        }
        QueuePairAddress own = address();
        QueuePairOptions options = options();
        Route route = routeTo(peer);
        QueuePairAttributes.Builder receiving = QueuePairAttributes.builder()
                .route(route)
                .pathMtu(own.mtu().min(peer.mtu()))
                .destinationQueuePair(peer.number())
                .receivePsn(peer.psn());
        QueuePairAttributes.Builder sending = QueuePairAttributes.builder().sendPsn(own.psn());
        if (type() == QueuePairType.RC) {
            receiving
                    .responderReadDepth(Math.min(own.responderReadDepth(), peer.requesterReadDepth()))
                    .minRnrTimer(options.minRnrTimer());
            sending.requesterReadDepth(Math.min(own.requesterReadDepth(), peer.responderReadDepth()))
                    .timeout(options.timeout())
                    .retryCount(options.retryCount())
                    .rnrRetryCount(options.rnrRetryCount());
        }
        ensureInitialized();
        modify(QueuePairState.RTR, receiving.build());
        modify(QueuePairState.RTS, sending.build());
    }

    /**
     * Returns whether this queue pair is in ERROR and no WRITE from the peer can reach memory through it any more. On
     * {@code shm} the peer copies the data of its own WRITEs, so this becomes true only once the peer has failed, reset
     * or closed its queue pair, or has died. This call is too slow for the data path.
     */
    public final boolean isSettled() {
        return state() == QueuePairState.ERROR && hasPeerStoppedWriting();
    }

    /** Posts a SEND, which delivers the bytes into the oldest receive that the peer has posted. */
    public final boolean trySend(long id, Region region, long offset, long length) {
        return trySend(id, region, offset, length, SendFlags.SIGNALED);
    }

    public final boolean trySend(long id, Region region, long offset, long length, SendFlags flags) {
        return sends.tryPost(id, WorkOpcodes.SEND, flags, region, offset, length, 0, 0, 0, 0);
    }

    /** Posts a SEND with a 32-bit value, which the peer reads from {@link Completion#immediate}. */
    public final boolean trySendWithImmediate(
            long id, Region region, long offset, long length, int immediate, SendFlags flags) {
        return sends.tryPost(id, WorkOpcodes.SEND_WITH_IMMEDIATE, flags, region, offset, length, 0, 0, immediate, 0);
    }

    /**
     * Posts an RDMA WRITE, which copies the bytes into {@code remote}. The peer needs no receive and gets no
     * completion.
     */
    public final boolean tryWrite(
            long id, Region region, long offset, long length, RemoteRegion remote, long remoteOffset) {
        return tryWrite(id, region, offset, length, remote, remoteOffset, SendFlags.SIGNALED);
    }

    public final boolean tryWrite(
            long id, Region region, long offset, long length, RemoteRegion remote, long remoteOffset, SendFlags flags) {
        long target = remote.addressOf(remoteOffset, length);
        return sends.tryPost(id, WorkOpcodes.WRITE, flags, region, offset, length, target, remote.key(), 0, 0);
    }

    /** Posts an RDMA WRITE that also consumes a receive at the peer, whose completion has the length and the value. */
    public final boolean tryWriteWithImmediate(
            long id,
            Region region,
            long offset,
            long length,
            RemoteRegion remote,
            long remoteOffset,
            int immediate,
            SendFlags flags) {
        long target = remote.addressOf(remoteOffset, length);
        return sends.tryPost(
                id,
                WorkOpcodes.WRITE_WITH_IMMEDIATE,
                flags,
                region,
                offset,
                length,
                target,
                remote.key(),
                immediate,
                0);
    }

    /** Creates a reusable batch, for posting several requests at once and for requests with several buffers. */
    public SendBatch newSendBatch(int capacity) {
        return new SendBatch(sends, capacity);
    }
}

package io.verbena.verbs;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Route;
import io.verbena.provider.spi.WorkOpcodes;

/** A queue pair with one peer: what RC and UC have in common. */
public abstract class ConnectedQueuePair extends QueuePair {
    ConnectedQueuePair(QueuePairType type, Dependencies dependencies) {
        super(type, dependencies);
    }

    /**
     * Goes from RESET or INIT to RTS, by the options and with the smaller of the two ends' MTUs and read depths. It
     * does not wait for the peer, which connects to this pair's {@link #address} in turn.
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
     * Whether this pair is in ERROR, and no WRITE of the peer's can land through it any more. On {@code shm} the peer does
     * its own WRITEs, so that takes until it has failed, reset or closed its pair, or has died. Not for the data path.
     */
    public final boolean isSettled() {
        return state() == QueuePairState.ERROR && hasPeerStoppedWriting();
    }

    /** Sends a message into the peer's oldest posted receive. */
    public final boolean trySend(long id, Region region, long offset, long length) {
        return trySend(id, region, offset, length, SendFlags.SIGNALED);
    }

    public final boolean trySend(long id, Region region, long offset, long length, SendFlags flags) {
        return sends.tryPost(id, WorkOpcodes.SEND, flags, region, offset, length, 0, 0, 0, 0);
    }

    /** Sends a message, and a value that the peer finds in its completion. */
    public final boolean trySendWithImmediate(
            long id, Region region, long offset, long length, int immediate, SendFlags flags) {
        return sends.tryPost(id, WorkOpcodes.SEND_WITH_IMMEDIATE, flags, region, offset, length, 0, 0, immediate, 0);
    }

    /** Writes into the peer's memory, which takes no receive and gives the peer no completion. */
    public final boolean tryWrite(
            long id, Region region, long offset, long length, RemoteRegion remote, long remoteOffset) {
        return tryWrite(id, region, offset, length, remote, remoteOffset, SendFlags.SIGNALED);
    }

    public final boolean tryWrite(
            long id, Region region, long offset, long length, RemoteRegion remote, long remoteOffset, SendFlags flags) {
        long target = remote.addressOf(remoteOffset, length);
        return sends.tryPost(id, WorkOpcodes.WRITE, flags, region, offset, length, target, remote.key(), 0, 0);
    }

    /** Writes, and then uses up one of the peer's receives to tell it of the length and the value. */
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

    /** Makes a reusable batch, for chains of requests and for gather lists. */
    public SendBatch newSendBatch(int capacity) {
        return new SendBatch(sends, capacity);
    }
}

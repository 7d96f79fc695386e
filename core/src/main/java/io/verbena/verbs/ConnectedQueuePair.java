package io.verbena.verbs;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkOpcodes;
import java.util.Arrays;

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
        if (!domain().device.supports(Capability.CONNECT_BY_ADDRESS))
            throw new RdmaException(
                    RdmaException.Kind.UNSUPPORTED,
                    "%s runs iWARP, on which a queue pair cannot connect to an address. Use a ConnectionManager, messaging or streams."
                            .formatted(domain().device));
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

    /**
     * Posts a request that binds {@code window} to a range of {@code region}, under the window's next key. This queue pair's
     * peer then has the given remote rights to that range. A SEND that is posted later on this queue pair may carry the key
     * at once; by any other way, pass the key on only after the completion.
     *
     * @param region needs {@link Access#MW_BIND}, and {@link Access#LOCAL_WRITE} if the peer is to change it
     */
    public final boolean tryBind(
            long id, MemoryWindow window, Region region, long offset, long length, SendFlags flags, Access... access) {
        window.entry.checkOpen();
        if (window.isBound())
            throw new IllegalStateException("This memory window is bound already. Invalidate it first.");
        if (!window.domain().equals(domain()) || !region.domain().equals(domain()))
            throw new IllegalArgumentException(
                    "A window, its region and its queue pair need the same protection domain.");
        if (length == 0) throw new IllegalArgumentException("A window cannot be bound to 0 bytes.");
        long address = region.addressOf(offset, length, domain().device.resources);
        int rights = windowRights(region, access);
        if (!sends.tryPostLocal(
                id, WorkOpcodes.BIND_WINDOW, flags, region.localKey, window.nextKey(), address, length, rights))
            return false;
        domain().device.windows.bind(window, this, region, address, length);
        return true;
    }

    private int windowRights(Region region, Access[] access) {
        int rights = AccessFlags.NONE;
        for (Access right : access) rights |= AccessFlags.of(right);
        if (rights == AccessFlags.NONE || (rights & ~AccessFlags.ANY_REMOTE) != 0)
            throw new IllegalArgumentException(
                    "A window takes one or more of the REMOTE rights, not " + Arrays.toString(access) + ".");
        if ((rights & AccessFlags.REMOTE_ATOMIC) != 0) domain().device.require(Capability.ATOMICS);
        if (region.access().contains(Access.MW_BIND)
                && (rights == AccessFlags.REMOTE_READ || region.access().contains(Access.LOCAL_WRITE))) return rights;
        throw new IllegalArgumentException(
                "A window needs a region with MW_BIND, and with LOCAL_WRITE unless it is only read. This is a " + region
                        + ".");
    }

    /**
     * Posts a request that revokes the key of a window that this queue pair has bound. From its completion on, the peer
     * cannot access the memory. The window may be bound again on this queue pair at once, and on another after the completion.
     */
    public final boolean tryInvalidate(long id, MemoryWindow window, SendFlags flags) {
        window.entry.checkOpen();
        if (!domain().device.windows.isBoundBy(window, this))
            throw new IllegalStateException(
                    "This memory window is not bound by the %s. Ask isBound first.".formatted(this));
        if (!sends.tryPostLocal(id, WorkOpcodes.INVALIDATE_WINDOW, flags, window.key(), 0, 0, 0, 0)) return false;
        window.isBound = false;
        return true;
    }

    /** Creates a reusable batch, for posting several requests at once and for requests with several buffers. */
    public SendBatch newSendBatch(int capacity) {
        return new SendBatch(sends, capacity);
    }
}

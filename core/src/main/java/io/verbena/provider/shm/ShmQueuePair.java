package io.verbena.provider.shm;

import io.verbena.base.EventType;
import io.verbena.base.Gid;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.DirectAccess;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.provider.spi.SharedAreas;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** Applies a queue pair's state to its requester and responders, and decides which incoming channels it serves. */
final class ShmQueuePair extends SoftQueuePair {
    /** An RC pair keeps a few offered channels, because its peer may connect, or reconnect, before this end does. */
    private static final int MAX_CONNECTED_CHANNELS = 8;

    private static final int MAX_DATAGRAM_CHANNELS = 16_384;

    private final ShmDevice device;
    private final Requester requester;
    private final ReceiveFlusher flusher;

    /** Guards the bound windows if the two halves have different workers. No worker's lock is taken under it. */
    private final Object windowLock = new Object();

    private final SequencedSet<Responder> responders = new LinkedHashSet<>();
    /** The channel that an RC pair serves. The pair serves only one channel between resets. */
    private volatile @Nullable Responder connection;

    private boolean isClosed;

    ShmQueuePair(ShmDevice device, Arguments arguments) {
        super(arguments);
        this.device = device;
        this.flusher = new ReceiveFlusher((ShmWorker) receiveWorker);
        this.requester = type == QueuePairType.RC
                ? new ReliableRequester(device, this, (ShmWorker) sendWorker)
                : new UnreliableRequester(device, this, (ShmWorker) sendWorker);
        for (WorkerTask task : List.of(requester, flusher)) {
            BiasedLock.Ticket ticket = task.worker.lock.lock();
            task.worker.add(task);
            task.worker.lock.unlock(ticket);
        }
    }

    /** Takes a channel that a peer has offered, on the service thread. Returns false to refuse the channel. */
    boolean onChannelOffered(PeerLink link, Gid peer, ChannelOffer offer, ChannelFile channel) {
        BiasedLock.Ticket ticket = receiveLock.lock();
        try {
            if (isClosed || offer.type() != type || (type != QueuePairType.RC && !matches(peer, offer))) return false;
            // UC keeps one channel, so that a reconnected peer's old and new messages cannot mix in one receive.
            int limit = type == QueuePairType.UD
                    ? MAX_DATAGRAM_CHANNELS
                    : type == QueuePairType.UC ? 1 : MAX_CONNECTED_CHANNELS;
            if (responders.size() >= limit) evictOne();
            var responder = new Responder(device, this, flusher.worker, link, peer, offer, channel);
            responders.add(responder);
            flusher.worker.add(responder);
            responder.wake();
            acceptIfMatching(responder);
            return true;
        } finally {
            receiveLock.unlock(ticket);
        }
    }

    private void evictOne() {
        responders.stream()
                .filter(responder -> type != QueuePairType.RC || !responder.isAccepted())
                .findFirst()
                .ifPresent(responder -> responder.end(Status.RETRY_EXC_ERR));
    }

    private void acceptIfMatching(Responder responder) {
        boolean isNew = matches(responder.peer, responder.offer) && connection == null;
        if (!isNew && !responder.isAccepted()) return;
        if (type == QueuePairType.RC) connection = responder;
        responder.accept();
    }

    private boolean matches(Gid peer, ChannelOffer offer) {
        if (state() == QueuePairState.RESET || state() == QueuePairState.INIT || state() == QueuePairState.ERROR)
            return false;
        if (type == QueuePairType.UD) return true;
        QueuePairAttributes attributes = settings().attributes();
        return attributes.route().destinationGid().orElseThrow().equals(peer)
                && attributes.destinationQueuePair() == offer.source()
                && (type == QueuePairType.UC || attributes.receivePsn() == offer.psn());
    }

    /** Executes a record of the peer, so that no invalidation completes while the record still uses that window. */
    RequestExecutor.Outcome execute(RequestExecutor executor) {
        if (sendLock.equals(receiveLock)) return executor.execute();
        synchronized (windowLock) {
            return executor.execute();
        }
    }

    @Override
    public boolean tryExecuteLocal(WorkRequest request) {
        synchronized (windowLock) {
            return super.tryExecuteLocal(request);
        }
    }

    void removeResponder(Responder responder) {
        responders.remove(responder);
    }

    /** Fails the pair when the peer has died without closing, because nothing would ever fill the receives. */
    void onPeerDeath() {
        if (requester instanceof ReliableRequester reliable) reliable.onPeerDeath();
        enterError(EventType.QP_FATAL);
    }

    @Override
    protected void onModified(QueuePairState from, QueuePairState to) {
        requester.onModified(from, to);
        if (to == QueuePairState.RESET) {
            endAcceptedChannels();
            Responder served = connection;
            if (served != null) served.unmap();
            connection = null;
        } else if (to == QueuePairState.ERROR) {
            flusher.progress(0);
        } else {
            responders.reversed().forEach(this::acceptIfMatching);
        }
    }

    private void endAcceptedChannels() {
        if (responders.isEmpty()) return;
        for (Responder responder : List.copyOf(responders)) {
            if (responder.isAccepted()) responder.end(Status.RETRY_EXC_ERR);
        }
    }

    @Override
    protected void onError() {
        // The flusher may run long after the user has seen the failure, and the peer must not write meanwhile.
        Responder serving = connection;
        if (serving != null) serving.revokeRights();
        requester.wake();
        flusher.wake();
    }

    @Override
    public boolean trySendOnFastPath(
            long tag,
            int operation,
            int flags,
            RegionHandle region,
            long address,
            long length,
            long remoteAddress,
            int remoteKey,
            long operand,
            long expected) {
        if (!(requester instanceof ReliableRequester reliable) || (flags & WorkRequest.FENCE) != 0) return false;
        Worker worker = sendWorker;
        BiasedLock lock = sendLock;
        BiasedLock.Ticket ticket = lock.lock();
        try {
            int rights = WorkOpcodes.isReadOrAtomic(operation) ? AccessFlags.LOCAL_WRITE : AccessFlags.NONE;
            if (state() != QueuePairState.RTS || !((SoftRegion) region).allows(domain, address, length, rights))
                return false;
            if (!WorkOpcodes.isSend(operation))
                return reliable.tryAccessFast(
                        tag, operation, flags, address, length, remoteAddress, remoteKey, operand, expected);
            if (!reliable.trySendFast(tag, operation, flags, address, length, (int) operand)) return false;
            worker.afterPost();
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public @Nullable DirectAccess newDirectAccess(long remoteAddress, long remoteBytes, int remoteKey) {
        return requester instanceof ReliableRequester reliable
                ? new ShmDirectAccess(reliable, remoteAddress, remoteBytes, remoteKey)
                : null;
    }

    @Override
    public boolean tryReadNow(RegionHandle region, long address, long length, long remoteAddress, int remoteKey) {
        BiasedLock.Ticket ticket = sendLock.lock();
        try {
            OneSidedFastPath path =
                    requester instanceof ReliableRequester reliable ? reliable.oneSidedFastPath() : null;
            if (path == null || state() != QueuePairState.RTS || length > OneSidedFastPath.STEP_BYTES) return false;
            long source = path.locate(WorkOpcodes.READ, remoteAddress, remoteKey, length);
            return source != 0
                    && ((SoftRegion) region).allows(domain, address, length, AccessFlags.LOCAL_WRITE)
                    && path.execute(WorkOpcodes.READ, address, source, remoteKey, length, 0, 0);
        } finally {
            sendLock.unlock(ticket);
        }
    }

    @Override
    public boolean isSettled() {
        BiasedLock.Ticket ticket = receiveLock.lock();
        try {
            Responder served = connection;
            return served == null || served.isRequesterGone();
        } finally {
            receiveLock.unlock(ticket);
        }
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public @Nullable SharedAreas sharedAreas() {
        if (sendLock != receiveLock || !(requester instanceof ReliableRequester reliable)) return null;
        BiasedLock.Ticket ticket = sendLock.lock();
        try {
            Responder served = connection;
            ChannelFile own = reliable.channel();
            ChannelFile peers = served == null ? null : served.channel();
            if (own == null || peers == null) return null;
            return new SharedAreas(own.retainArea(), peers.retainArea().asReadOnly(), () -> {
                own.release();
                peers.release();
            });
        } finally {
            sendLock.unlock(ticket);
        }
    }

    @Override
    protected long onSendsPosted() {
        return requester.onPosted();
    }

    @Override
    protected void onReceivePosted() {
        Responder waiting = connection;
        if (waiting != null) waiting.wake();
    }

    @Override
    protected void onClosed() {
        isClosed = true;
        for (Responder responder : List.copyOf(responders)) responder.end(Status.RETRY_EXC_ERR);
        requester.worker.remove(requester);
        flusher.worker.remove(flusher);
    }

    /** Ends the accepted channels and flushes the receives after a failure. */
    private final class ReceiveFlusher extends WorkerTask {
        ReceiveFlusher(ShmWorker worker) {
            super(worker);
        }

        @Override
        int progress(int budget) {
            if (state() != QueuePairState.ERROR) return 0;
            endAcceptedChannels();
            return receiver.flush();
        }
    }
}

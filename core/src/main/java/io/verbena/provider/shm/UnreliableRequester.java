package io.verbena.provider.shm;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.util.LongMap;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a UC or UD queue pair. A request is done once it is in the ring. A full ring blocks the sender
 * only briefly, and then messages are dropped, because a stalled peer must not hold up datagrams to other peers.
 */
final class UnreliableRequester extends Requester {
    private static final long STALL_PERIOD_NANOS = 50_000_000;
    private static final int STALL_PERIODS = 4;
    private static final int MAX_CHANNELS = 8192;

    private final LongMap<Target> targets = new LongMap<>();
    private final StallTimer timer = new StallTimer();
    private @Nullable ShmAddressHandle connectedRoute;
    private int connectedQueuePair;
    /** The only target that may have a pending notification or a partly written message. */
    private @Nullable Target current;

    private int targetsAfterLastCleanup;

    private static final class Target {
        final OutboundChannel outbound;
        final DoorbellRequest doorbell;
        /** The peer's position when it was found stalled. Until that position changes, a full ring drops at once. */
        long stalledAt = -1;

        Target(OutboundChannel outbound) {
            this.outbound = outbound;
            this.doorbell = outbound.channel.requesterDoorbell(outbound.link);
        }
    }

    UnreliableRequester(ShmDevice device, ShmQueuePair pair, ShmWorker worker) {
        super(device, pair, worker);
    }

    /** The channel is offered only with the first message, because a peer that is not ready yet would refuse it. */
    @Override
    void start() {
        if (pair.type == QueuePairType.UD) return;
        QueuePairAttributes attributes = pair.settings().attributes();
        connectedRoute = ShmAddressHandle.of(attributes.route());
        connectedQueuePair = attributes.destinationQueuePair();
    }

    @Override
    void stop() {
        if (targets.size() > 0) targets.values().forEach(this::close);
    }

    @Override
    long onPosted() {
        progress(0);
        worker.activate(this);
        return sends.oldest();
    }

    @Override
    int progress(int budget) {
        if (pair.state() == QueuePairState.ERROR) stop();
        if (pair.state() == QueuePairState.ERROR || pair.state() == QueuePairState.SQE) return sends.flush();
        if (current != null) current.outbound.responderDoorbell.recheck();
        int work = 0;
        while (!sends.isEmpty() && (pair.state() == QueuePairState.RTS || isMidMessage())) {
            long positionBefore = current == null ? 0 : current.outbound.requests.position();
            Status outcome = sendOldest();
            if (outcome == null)
                return work + (current == null || current.outbound.requests.position() == positionBefore ? 0 : 1);
            timer.stop();
            if (outcome != Status.SUCCESS) return work + fail(outcome);
            sends.completeOldest();
            work++;
        }
        onDrained();
        return work;
    }

    private boolean isMidMessage() {
        return current != null && current.outbound.isMidMessage();
    }

    /** Returns null if the request has to wait for room in the ring. */
    private @Nullable Status sendOldest() {
        WorkRequest request = sends.get(sends.oldest());
        if (WorkOpcodes.isLocal(request.operation))
            return pair.tryExecuteLocal(request) ? Status.SUCCESS : Status.MW_BIND_ERR;
        Target target;
        if (connectedRoute != null) {
            target = targetFor(connectedRoute.peer(), connectedQueuePair);
        } else if (request.route() instanceof ShmAddressHandle route) {
            if (request.pieces.totalBytes() > ShmDevice.MTU.bytes()) return Status.LOC_LEN_ERR;
            request.remoteAddress = route.packedRoute();
            request.remoteKey = pair.settings().queueKeyFor(request.remoteKey);
            target = targetFor(route.peer(), request.remoteQueuePair);
        } else {
            return Status.LOC_QP_OP_ERR;
        }
        if (target == null) return drop();
        int outcome = target.outbound.write(sends, sends.oldest(), 0);
        if (outcome == OutboundChannel.WRITTEN) return Status.SUCCESS;
        if (outcome == OutboundChannel.RING_FULL && target.stalledAt != target.outbound.requests.consumed())
            return null;
        target.outbound.abandonMessage();
        return outcome == OutboundChannel.RING_FULL ? drop() : Status.LOC_PROT_ERR;
    }

    private Status drop() {
        if (!sends.isReadable(sends.oldest())) return Status.LOC_PROT_ERR;
        device.counters.undeliverable.incrementAndGet();
        return Status.SUCCESS;
    }

    private int fail(Status status) {
        pair.enterSendError();
        sends.failOldest(status);
        return 1 + sends.flush();
    }

    @SuppressWarnings("ReferenceEquality")
    private @Nullable Target targetFor(Gid peer, int queuePair) {
        Target target = targets.get(keyOf(peer, queuePair));
        if (target != null
                && (target.outbound.isEnded()
                        || target.outbound.peerQueuePair != queuePair
                        || !target.outbound.peer.equals(peer))) {
            close(target);
            target = null;
        }
        if (target == null) target = open(peer, queuePair);
        if (target == current) return target;
        VarHandle.fullFence();
        afterFence();
        current = target;
        return target;
    }

    private @Nullable Target open(Gid peer, int queuePair) {
        if (targets.size() > 2 * targetsAfterLastCleanup || targets.size() >= MAX_CHANNELS) closeUnusedChannels();
        try {
            OutboundChannel outbound = OutboundChannel.open(
                    device.links, peer, new ChannelOffer(pair.type, pair.number(), queuePair, 0, doorbellId), this);
            if (outbound == null) return null;
            var target = new Target(outbound);
            targets.add(keyOf(peer, queuePair), target);
            return target;
        } catch (SystemCallException failure) {
            device.counters.reportShortage("open a channel", failure);
            return null;
        }
    }

    /** Closes the channels that have ended and, at the limit on channels, the empty channels too. */
    private void closeUnusedChannels() {
        boolean isFull = targets.size() >= MAX_CHANNELS;
        for (Target target : targets.values()) {
            RingWriter ring = target.outbound.requests;
            boolean isBusy = ring.refreshConsumed() && ring.consumed() != ring.position();
            if (target.outbound.isEnded() || (isFull && (!isBusy || targets.size() >= MAX_CHANNELS))) close(target);
        }
        targetsAfterLastCleanup = targets.size();
    }

    @SuppressWarnings("ReferenceEquality")
    private void close(Target target) {
        targets.remove(keyOf(target.outbound.peer, target.outbound.peerQueuePair));
        target.outbound.close();
        if (current == target) current = null;
    }

    private static long keyOf(Gid peer, int queuePair) {
        return peer.low() ^ queuePair;
    }

    @Override
    void armDoorbell() {
        if (current != null && !sends.isEmpty()) current.doorbell.arm(doorbellId);
    }

    @Override
    void afterFence() {
        if (current != null) current.outbound.responderDoorbell.recheckAfterFence();
    }

    @Override
    long runTimers(long now) {
        if (current == null || sends.isEmpty() || (pair.state() != QueuePairState.RTS && !isMidMessage()))
            return WorkerService.NEVER;
        long consumed = current.outbound.requests.consumed();
        long delay = timer.check(now, consumed, STALL_PERIOD_NANOS, STALL_PERIODS);
        if (delay == 0) current.stalledAt = consumed;
        return delay;
    }
}

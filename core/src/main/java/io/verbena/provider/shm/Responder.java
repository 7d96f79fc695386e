package io.verbena.provider.shm;

import io.verbena.base.EventType;
import io.verbena.base.Gid;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.provider.soft.QueuePairSettings;
import io.verbena.provider.soft.ReceiveFiller;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.WorkCompletion;
import io.verbena.provider.spi.WorkOpcodes;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair's end of one incoming channel. It accepts and ends the channel, acknowledges records, and waits for
 * receives. A {@link RequestExecutor} executes the records that the fast path declines.
 */
final class Responder extends WorkerTask {
    final ChannelOffer offer;
    final Gid peer;

    private final ShmQueuePair pair;
    private final PeerLink link;
    private final ChannelFile channel;
    private final RingReader requests;
    private final RingWriter responses;
    private final ReceiveFiller receiver;
    private final RequestExecutor executor;
    private final DoorbellRequest ownDoorbell;
    private final DoorbellRequest requesterDoorbell;
    private final StallTimer receiveTimer = new StallTimer();
    private final Runnable closeListener = this::wake;
    private final boolean isReliable;
    private boolean isAccepted;
    private boolean lacksReceive;
    private boolean isUnmapped;
    private long heartbeats;

    Responder(
            ShmDevice device,
            ShmQueuePair pair,
            ShmWorker worker,
            PeerLink link,
            Gid peer,
            ChannelOffer offer,
            ChannelFile channel) {
        super(worker);
        this.pair = pair;
        this.receiver = pair.receiver;
        this.link = link;
        this.peer = peer;
        this.offer = offer;
        this.channel = channel;
        this.isReliable = offer.type() == QueuePairType.RC;
        this.requests = channel.requestReader();
        this.responses = channel.responseWriter();
        this.ownDoorbell = channel.responderDoorbell(link);
        this.requesterDoorbell = channel.requesterDoorbell(link);
        this.executor = new RequestExecutor(device, pair, peer, offer, requests, responses, link, channel);
        link.addCloseListener(closeListener);
    }

    boolean isAccepted() {
        return isAccepted;
    }

    /** Any thread may call this method, with any lock or none. */
    void revokeRights() {
        channel.revokeRights();
    }

    /** Starts serving the channel or, if it is already accepted, publishes changed rights to the requester. */
    void accept() {
        isAccepted = true;
        channel.accept(pair.domain, pair.settings().rights());
        wake();
    }

    @Override
    int progress(int budget) {
        if (isRemoved) return 0;
        RingReader ring = requests;
        // Read these flags before the ring, so that everything sent before the requester ended is still served.
        boolean isDead = link.isDead();
        boolean isRequesterClosed = channel.isRequesterClosed();
        boolean mayServe = isAccepted && !(isRequesterClosed && isReliable) && pair.state() != QueuePairState.ERROR;
        int work = mayServe && ring.peek() ? serve(ring, budget) : 0;
        if (work > 0) return work; // Serving may have ended the channel and unmapped it, so do not touch it again.
        if (!isDead && !isRequesterClosed) {
            requesterDoorbell.recheck();
            return 0;
        }
        if (isAccepted && isReliable && !channel.isRequesterClosed()) pair.onPeerDeath();
        end(Status.RETRY_EXC_ERR);
        return 1;
    }

    /** Takes the fast path for as long as the records are whole SENDs that fit their receives. */
    private int serve(RingReader ring, int budget) {
        ReceiveFiller target = receiver;
        DoorbellRequest doorbell = requesterDoorbell;
        int work = 0;
        boolean hasMore = true;
        while (hasMore && isReliable && !lacksReceive && tryReceiveFast(ring, target)) {
            ring.advance();
            hasMore = ++work < budget && ring.peek();
        }
        if (hasMore) return serveSlowPath(work, budget);
        ring.publish();
        doorbell.notifyPeer();
        return work;
    }

    private static boolean tryReceiveFast(RingReader record, ReceiveFiller receiver) {
        int operation = record.operation();
        return (operation == WorkOpcodes.SEND || operation == WorkOpcodes.SEND_WITH_IMMEDIATE)
                && record.has(RingLayout.FIRST | RingLayout.LAST)
                && !record.has(RingLayout.BY_REFERENCE)
                && record.fits()
                && receiver.tryReceiveFast(
                        record.payloadAddress(),
                        record.payloadLength(),
                        WorkCompletion.flagsOf(operation),
                        (int) (record.word(RingLayout.IMMEDIATE_AND_TOTAL) >>> 32),
                        record.has(RingLayout.SOLICITED));
    }

    private int serveSlowPath(int workSoFar, int budget) {
        long respondedBefore = responses.position();
        int work = workSoFar;
        RequestExecutor.Outcome outcome;
        boolean isLong;
        do {
            outcome = pair.execute(executor);
            if (outcome != RequestExecutor.Outcome.DONE) break;
            // Stop after a record by reference: it may cover a mebibyte, and its sender waits for the acknowledgement.
            isLong = requests.has(RingLayout.BY_REFERENCE);
            requests.advance();
        } while (++work < budget && !isLong && requests.peek());
        if (work > 0) requests.publish();
        if (responses.position() != respondedBefore) work++;
        if (work > 0) requesterDoorbell.notifyPeer();
        if (lacksReceive != (outcome == RequestExecutor.Outcome.NO_RECEIVE)) {
            lacksReceive = !lacksReceive;
            channel.setRnrHeartbeat(lacksReceive ? ++heartbeats : 0);
        }
        return outcome == RequestExecutor.Outcome.DONE ? work : work + onStopped(outcome);
    }

    private int onStopped(RequestExecutor.Outcome outcome) {
        switch (outcome) {
            case DONE, NO_ROOM -> {}
            case NO_RECEIVE -> {
                if (channel.rnrRetries() == 0) end(Status.RNR_RETRY_EXC_ERR);
            }
            case INVALID -> fail(EventType.QP_REQ_ERR, Status.REM_INV_REQ_ERR);
            case FORBIDDEN -> fail(EventType.QP_ACCESS_ERR, Status.REM_ACCESS_ERR);
            case SOURCE_REVOKED -> {
                // The next poll deals with a requester that has closed or died.
                if (link.directory() != null && !channel.isRequesterClosed()) end(Status.LOC_PROT_ERR);
                else wake();
            }
            case RECEIVE_TOO_SMALL -> end(Status.REM_INV_REQ_ERR);
            case RECEIVE_FAILED -> end(Status.REM_OP_ERR);
        }
        return isRemoved ? 1 : 0;
    }

    @Override
    void onException() {
        pair.enterError(EventType.QP_FATAL);
        end(Status.REM_OP_ERR);
    }

    /** A bad record fails an RC queue pair. On UC and UD it ends only its own channel. */
    private void fail(EventType event, Status status) {
        if (isReliable) pair.enterError(event);
        end(status);
    }

    /** Ends the channel. The requester's oldest unacknowledged request gets {@code status}. */
    void end(Status status) {
        if (isRemoved) return;
        channel.refuse(status);
        if (lacksReceive) receiver.stopWaiting();
        if (!channel.isRequesterClosed()) link.ring(offer.doorbellId());
        link.removeCloseListener(closeListener);
        worker.remove(this);
        pair.removeResponder(this);
        // An RC requester may be in a direct WRITE, so keep the file mapped to see when the requester closes.
        if (!isReliable || !isAccepted || isRequesterGone()) unmap();
    }

    /** Returns null once the file has been unmapped. */
    @Nullable
    ChannelFile channel() {
        return isUnmapped ? null : channel;
    }

    boolean isRequesterGone() {
        return isUnmapped || link.isDead() || channel.isRequesterClosed();
    }

    /** Call only after {@link #end}. */
    void unmap() {
        if (!isUnmapped) channel.unmap();
        isUnmapped = true;
    }

    @Override
    void armDoorbell() {
        if (!isRemoved) ownDoorbell.arm(doorbellId);
    }

    @Override
    void afterFence() {
        if (!isRemoved) requesterDoorbell.recheckAfterFence();
    }

    @Override
    boolean isBlocked() {
        return lacksReceive;
    }

    @Override
    long runTimers(long now) {
        if (isRemoved || !lacksReceive || pair.state() == QueuePairState.ERROR) return WorkerService.NEVER;
        channel.setRnrHeartbeat(++heartbeats);
        int retries = channel.rnrRetries();
        // All responders beat at the same moments, so that one pass of the worker serves them.
        long untilHeartbeat = ChannelFile.HEARTBEAT_NANOS - Math.floorMod(now, ChannelFile.HEARTBEAT_NANOS);
        // The one waiter that a shared receive wakes may not take it, so those waiters also look at each heartbeat.
        if (retries == QueuePairSettings.RNR_RETRY_FOREVER)
            return channel.wantsHeartbeat() || receiver.isShared() ? untilHeartbeat : WorkerService.NEVER;
        long period =
                QueuePairSettings.rnrDelayNanos(pair.settings().attributes().minRnrTimer());
        long delay = receiveTimer.check(now, requests.position(), period, retries);
        if (delay == 0) end(Status.RNR_RETRY_EXC_ERR);
        return Math.min(delay, untilHeartbeat);
    }
}

package io.verbena.shm;

import io.verbena.base.EventType;
import io.verbena.base.Gid;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.soft.Service;
import io.verbena.soft.Settings;

/** A queue pair's end of one incoming channel: its life, its acknowledgements and its wait for a receive. */
final class Responder extends Task {
    final Offer offer;
    final Gid peer;

    private final ShmQueuePair pair;
    private final Link link;
    private final Channel channel;
    private final RingReader requests;
    private final RingWriter responses;
    private final Executor executor;
    private final WakeRequest ownWake;
    private final WakeRequest requesterWake;
    private final StallTimer receiveTimer = new StallTimer();
    private final Runnable onDeath = this::rouse;
    private final boolean isReliable;
    private boolean isAccepted;
    private boolean lacksReceive;

    Responder(
            ShmDevice device, ShmQueuePair pair, ShmWorker worker, Link link, Gid peer, Offer offer, Channel channel) {
        super(worker);
        this.pair = pair;
        this.link = link;
        this.peer = peer;
        this.offer = offer;
        this.channel = channel;
        this.isReliable = offer.type() == QueuePairType.RC;
        this.requests = channel.requestReader();
        this.responses = channel.responseWriter();
        this.ownWake = channel.responderWakeRequest();
        this.requesterWake = channel.requesterWakeRequest();
        this.executor = new Executor(device, pair, peer, offer, requests, responses);
        link.watch(onDeath);
    }

    boolean isAccepted() {
        return isAccepted;
    }

    /** Starts serving, or tells the requester of changed rights. */
    void accept() {
        isAccepted = true;
        channel.accept(pair.domain, pair.settings().rights());
        rouse();
    }

    @Override
    int progress(int budget) {
        if (isRemoved) return 0;
        // Read before the ring, so that all that was sent before an end is still served.
        boolean isDead = link.isDead();
        boolean hasLeft = channel.requesterHasLeft();
        boolean mayServe = isAccepted && !(hasLeft && isReliable) && pair.state() != QueuePairState.ERROR;
        int work = mayServe && requests.peek() ? serve(budget) : 0;
        if (work > 0) return work; // Or the channel has just ended, and is unmapped.
        if (!isDead && !hasLeft) {
            requesterWake.lookAgain(link);
            return 0;
        }
        if (isAccepted && isReliable && !channel.requesterHasLeft()) pair.onPeerDeath();
        end(Status.RETRY_EXC_ERR);
        return 1;
    }

    private int serve(int budget) {
        long respondedBefore = responses.position();
        int work = 0;
        Executor.Outcome outcome;
        do {
            outcome = executor.execute();
            if (outcome != Executor.Outcome.DONE) break;
            requests.advance();
        } while (++work < budget && requests.peek());
        if (work > 0) requests.publish();
        if (responses.position() != respondedBefore) work++;
        if (work > 0) requesterWake.announce(link);
        if (lacksReceive != (outcome == Executor.Outcome.NO_RECEIVE)) {
            lacksReceive = !lacksReceive;
            channel.setLacksReceive(lacksReceive);
        }
        return outcome == Executor.Outcome.DONE ? work : work + onStopped(outcome);
    }

    private int onStopped(Executor.Outcome outcome) {
        switch (outcome) {
            case DONE, NO_ROOM -> {}
            case NO_RECEIVE -> {
                if (channel.rnrRetries() == 0) end(Status.RNR_RETRY_EXC_ERR);
            }
            case INVALID -> fail(EventType.QP_REQ_ERR, Status.REM_INV_REQ_ERR);
            case FORBIDDEN -> fail(EventType.QP_ACCESS_ERR, Status.REM_ACCESS_ERR);
            case RECEIVE_TOO_SMALL -> end(Status.REM_INV_REQ_ERR);
            case RECEIVE_FAILED -> end(Status.REM_OP_ERR);
        }
        return isRemoved ? 1 : 0;
    }

    /** Garbage on an unreliable channel ends only that channel. */
    private void fail(EventType event, Status status) {
        if (isReliable) pair.enterError(event);
        end(status);
    }

    /** Ends the channel. The requester's oldest unacknowledged request gets {@code status}. */
    void end(Status status) {
        if (isRemoved) return;
        channel.refuse(status);
        if (!channel.requesterHasLeft()) link.ring(offer.bell());
        link.unwatch(onDeath);
        worker.remove(this);
        pair.forget(this);
        channel.unmap();
    }

    @Override
    void askForWake() {
        if (!isRemoved) ownWake.ask(bell);
    }

    @Override
    void afterFence() {
        if (!isRemoved) requesterWake.lookForTheLastTime(link);
    }

    @Override
    long runTimers(long now) {
        if (isRemoved || !lacksReceive || pair.state() == QueuePairState.ERROR) return Service.NEVER;
        int retries = channel.rnrRetries();
        if (retries == Settings.RETRY_FOR_EVER) return Service.NEVER;
        long period = Settings.rnrDelayNanos(pair.settings().attributes().minRnrTimer());
        long delay = receiveTimer.check(now, requests.position(), period, retries);
        if (delay == 0) end(Status.RNR_RETRY_EXC_ERR);
        return delay;
    }
}

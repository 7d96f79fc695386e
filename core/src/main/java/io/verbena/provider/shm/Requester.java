package io.verbena.provider.shm;

import io.verbena.base.EventType;
import io.verbena.base.QueuePairState;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftSendQueue;

/** The sending half of a queue pair. */
abstract class Requester extends WorkerTask {
    final SoftQueuePair pair;
    final SoftSendQueue sends;
    final ShmDevice device;

    private boolean isDrainedEventDue;

    Requester(ShmDevice device, SoftQueuePair pair, ShmWorker worker) {
        super(worker);
        this.device = device;
        this.pair = pair;
        this.sends = pair.sends;
    }

    /** Prepares for the RTS state. An implementation that throws must have changed nothing. */
    abstract void start();

    /** Closes every channel. */
    abstract void stop();

    /** Starts new requests, and returns the first request whose data may still have to be read. */
    abstract long onPosted();

    void onModified(QueuePairState from, QueuePairState to) {
        if (to == QueuePairState.RESET) stop();
        else if (from == QueuePairState.RTR && to == QueuePairState.RTS) start();
        isDrainedEventDue = to == QueuePairState.SQD && (from == QueuePairState.RTS || isDrainedEventDue);
        // Wake the worker even if all requests were sent: it must still check, after a fence, whether the peer sleeps.
        if (progress(Integer.MAX_VALUE) > 0 || !sends.isEmpty()) wake();
    }

    @Override
    final void onException() {
        pair.enterError(EventType.QP_FATAL);
        stop(); // Otherwise the flush would read the responses that have arrived, and reading them may be what throws.
    }

    /** Raises the SQ_DRAINED event if it is due. Call it when no request is in flight. */
    final void onDrained() {
        if (!isDrainedEventDue) return;
        isDrainedEventDue = false;
        pair.raise(EventType.SQ_DRAINED);
    }
}

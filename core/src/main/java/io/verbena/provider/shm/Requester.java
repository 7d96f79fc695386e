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

    /** Gets ready for RTS. If it throws, it has changed nothing. */
    abstract void start();

    /** Closes every channel. */
    abstract void stop();

    /** Starts on new requests, and returns the first one whose data may still have to be read. */
    abstract long onPosted();

    void onModified(QueuePairState from, QueuePairState to) {
        if (to == QueuePairState.RESET) stop();
        else if (from == QueuePairState.RTR && to == QueuePairState.RTS) start();
        isDrainedEventDue = to == QueuePairState.SQD && (from == QueuePairState.RTS || isDrainedEventDue);
        // Requests that have just left need the worker too: it still has to look for a sleeping peer after a fence.
        if (progress(Integer.MAX_VALUE) > 0 || !sends.isEmpty()) wake();
    }

    @Override
    final void onException() {
        pair.enterError(EventType.QP_FATAL);
        stop(); // Flushing would otherwise take the answers that have come, and one of those may be what throws.
    }

    /** No request is under way. */
    final void onDrained() {
        if (!isDrainedEventDue) return;
        isDrainedEventDue = false;
        pair.raise(EventType.SQ_DRAINED);
    }
}

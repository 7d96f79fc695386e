package io.verbena.memory;

import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.EventLoop;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Keeps the queues of closed lanes while their peers may still be writing to the region. A lane that is opened again
 * waits for those peers, as a rebuild does. Thread-safe.
 */
final class ClosedLanes {
    private static final Duration SWEEP_INTERVAL = Duration.ofMillis(500);

    private final BackgroundLoop background;
    private final EventLoop.Timer sweeper;
    private final List<LaneState> lanes = new ArrayList<>();

    ClosedLanes(BackgroundLoop background) {
        this.background = background;
        this.sweeper = background.loop.newTimer(this::sweep);
    }

    synchronized void add(LaneState closed) {
        lanes.add(closed);
        freeSettled();
        if (!lanes.isEmpty()) background.execute(this::sweep);
    }

    synchronized boolean mayBeWritten(int number, int node) {
        return lanes.stream().anyMatch(lane -> lane.number == number && lane.mayBeWrittenBy(node));
    }

    private synchronized void sweep() {
        freeSettled();
        if (!lanes.isEmpty()) sweeper.start(SWEEP_INTERVAL);
    }

    private void freeSettled() {
        for (LaneState lane : List.copyOf(lanes)) {
            if (lane.peers.stream().anyMatch(peer -> lane.mayBeWrittenBy(peer.node))) continue;
            lanes.remove(lane);
            lane.freeQueues();
        }
    }

    /** Frees the queues without waiting. The region is freed next, so a late write can do no harm. */
    synchronized void close() {
        lanes.forEach(LaneState::freeQueues);
        lanes.clear();
    }
}

package io.verbena.provider.tcp;

import io.verbena.internal.util.ObjectPool;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Drives the connections of one completion queue, under a lock of its own. It reads those that have been busy lately
 * in every poll. The others wait in the device's selector, so an idle connection costs a poll nothing.
 */
final class TcpWorker extends Worker {
    /** More posts than this without a poll are taken for a burst, whose frames are collected to save system calls. */
    private static final int POSTS_WRITTEN_AT_ONCE = 4;

    private static final int POSTS_PER_WRITE = 64;

    // A connection goes back to the selector after this many idle polls, sooner if many are polled, and never if alone.
    private static final int MAX_IDLE_POLLS = 1024;
    private static final int MAX_IDLE_POLLS_AMONG_MANY = 32;
    private static final int MANY = 8;

    private static final int MAX_IDLE_BUFFERS = 32;

    final ObjectPool<SocketBuffer> buffers = new ObjectPool<>(SocketBuffer::new, MAX_IDLE_BUFFERS);
    private final TcpDevice device;
    private final Queue<TcpQueuePair> signalled = new ConcurrentLinkedQueue<>();
    private final Queue<TcpQueuePair> ready = new ArrayDeque<>();
    private final List<TcpQueuePair> polled = new ArrayList<>();
    private final List<TcpQueuePair> timed = new ArrayList<>();
    private volatile boolean isParked = true;
    private long nextCheckAt;
    private int postsSincePoll;

    TcpWorker(TcpDevice device) {
        super(device.service());
        this.device = device;
    }

    /** Has the pair polled, because its socket is ready or it has a receive. Any thread may call this. */
    void signal(TcpQueuePair pair) {
        if (pair.isSignalled.getAndSet(true)) return;
        signalled.add(pair);
        if (isParked) device.wakeService();
    }

    /** Gives the pair a turn to write in the next poll. */
    void enqueue(TcpQueuePair pair) {
        if (!pair.isReady) ready.add(pair);
        pair.isReady = true;
    }

    void startPolling(TcpQueuePair pair) {
        if (!pair.isPolled) polled.add(pair);
        pair.isPolled = true;
        pair.idlePolls = 0;
    }

    /** Counts a post, and returns whether it should be written at once. */
    boolean isPostUrgent() {
        return !device.isPaused()
                && (++postsSincePoll <= POSTS_WRITTEN_AT_ONCE || postsSincePoll % POSTS_PER_WRITE == 0);
    }

    void startChecks(TcpQueuePair pair) {
        if (!pair.isTimed) checkBy(pair, pair.checkNanos());
    }

    void checkBy(TcpQueuePair pair, long delayNanos) {
        pair.checkDueAt = service.nanoTime() + delayNanos;
        if (timed.isEmpty() || pair.checkDueAt - nextCheckAt < 0) nextCheckAt = pair.checkDueAt;
        if (!pair.isTimed) timed.add(pair);
        pair.isTimed = true;
    }

    @Override
    protected int progress(int budget) {
        if (device.isPaused()) return 0;
        postsSincePoll = 0;
        for (TcpQueuePair pair = signalled.poll(); pair != null; pair = signalled.poll()) {
            pair.isSignalled.set(false);
            startPolling(pair);
        }
        int work = 0;
        for (int turns = ready.size(); turns > 0; turns--) {
            TcpQueuePair pair = ready.remove();
            pair.isReady = false;
            startPolling(pair);
            if (pair.transmit()) work++;
        }
        int maxIdlePolls = polled.size() > MANY ? MAX_IDLE_POLLS_AMONG_MANY : MAX_IDLE_POLLS;
        for (int i = polled.size() - 1; i >= 0; i--) {
            TcpQueuePair pair = polled.get(i);
            if (pair.poll()) {
                pair.idlePolls = 0;
                work++;
            } else if (pair.isClosed() || (polled.size() > 1 && ++pair.idlePolls > maxIdlePolls)) {
                stopPolling(i);
            }
        }
        return work;
    }

    private void stopPolling(int index) {
        TcpQueuePair pair = polled.get(index);
        pair.awaitSocket();
        pair.isPolled = false;
        polled.set(index, polled.getLast());
        polled.removeLast();
    }

    @Override
    protected void tick(long now) {
        if (timed.isEmpty() || now - nextCheckAt < 0 || device.isPaused()) return;
        nextCheckAt = now + WorkerService.NEVER;
        for (int i = timed.size() - 1; i >= 0; i--) {
            TcpQueuePair pair = timed.get(i);
            // Checks that are nearly due run now, so that many connections wake the service together.
            if (pair.checkDueAt - now < pair.checkNanos() / 4) {
                pair.checkDueAt = now + pair.checkNanos();
                pair.isTimed = pair.check();
            }
            if (!pair.isTimed) {
                timed.set(i, timed.getLast());
                timed.removeLast();
            } else if (pair.checkDueAt - nextCheckAt < 0) {
                nextCheckAt = pair.checkDueAt;
            }
        }
    }

    @Override
    protected long park(long now) {
        isParked = true;
        tick(now);
        if (progress(0) > 0 || !ready.isEmpty()) return 0;
        while (!polled.isEmpty()) stopPolling(polled.size() - 1);
        return timed.isEmpty() ? WorkerService.NEVER : Math.clamp(nextCheckAt - now, 1, WorkerService.NEVER);
    }

    @Override
    protected void unpark() {
        isParked = false;
    }

    @Override
    protected boolean isWakeRequested() {
        return !signalled.isEmpty();
    }

    @Override
    protected void rescheduleAll() {
        ready.clear();
        nextCheckAt = service.nanoTime();
        for (SoftQueuePair each : device.queuePairs()) {
            var pair = (TcpQueuePair) each;
            if (!pair.worker.equals(this)) continue;
            pair.isSignalled.set(false);
            pair.isReady = false;
            enqueue(pair);
        }
    }
}

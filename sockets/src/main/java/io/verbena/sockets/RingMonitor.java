package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.linux.AbstractName;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.util.Threads;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;

/**
 * The one thread behind all {@link RingLink}s of a process, which is on no message's way. It wakes writers whose rings have
 * room again, notices peers that have died, frees the pages of idle rings, and unmaps closed ones. Thread-safe.
 */
final class RingMonitor {
    private static final long SWEEP_NANOS = SECONDS.toNanos(1);

    // A full ring holds far more than its reader takes in the shortest of these times.
    private static final long MIN_ROOM_CHECK_NANOS = 50_000;
    private static final long MAX_ROOM_CHECK_NANOS = MILLISECONDS.toNanos(20);

    /** This keeps the thread's share of a processor small, however many writers wait. */
    private static final int PAUSE_PER_WORK = 20;

    /** Names this process to its peers. */
    final long processId;

    private final AbstractName proofOfLife;
    private final Set<RingLink> links = ConcurrentHashMap.newKeySet();
    private final Set<RingLink> full = ConcurrentHashMap.newKeySet();
    private final Queue<MemoryMapping> closed = new ConcurrentLinkedQueue<>();
    private final Thread thread;
    private volatile long lastFilledAt;
    private volatile boolean isStopped;
    private long sweptAt = System.nanoTime();

    RingMonitor(long processId) throws IOException {
        AbstractName name = AbstractName.tryHold(nameOf(processId));
        if (name == null) throw new IOException("the system gives this process no abstract Unix socket");
        this.processId = processId;
        this.proofOfLife = name;
        this.thread = BackgroundThreads.startLoop("monitor", this::runOnce);
    }

    private static String nameOf(long processId) {
        return "verbena-process-".concat(Long.toHexString(processId));
    }

    void add(RingLink link) {
        links.add(link);
        if (links.size() == 1) LockSupport.unpark(thread);
    }

    /** Unmapping stops every thread of the JVM for a moment, which the closing thread need not wait for. */
    void remove(RingLink link, MemoryMapping mapping) {
        links.remove(link);
        closed.add(mapping);
        LockSupport.unpark(thread);
    }

    /** Has the link's waiters signalled once it is writable. */
    void watchForRoom(RingLink link) {
        if (!full.add(link)) return;
        lastFilledAt = System.nanoTime();
        LockSupport.unpark(thread);
    }

    private boolean runOnce() {
        for (MemoryMapping mapping; (mapping = closed.poll()) != null; ) mapping.close();
        if (System.nanoTime() - sweptAt >= SWEEP_NANOS) sweep();
        long start = System.nanoTime();
        full.forEach(this::signalIfWritable);
        long now = System.nanoTime();
        long checkNanos = Math.max((now - lastFilledAt) / 8, (now - start) * PAUSE_PER_WORK);
        if (!full.isEmpty()) LockSupport.parkNanos(Math.clamp(checkNanos, MIN_ROOM_CHECK_NANOS, MAX_ROOM_CHECK_NANOS));
        else if (!links.isEmpty()) LockSupport.parkNanos(sweptAt + SWEEP_NANOS - now);
        else if (!isStopped) LockSupport.park();
        return !isStopped || !closed.isEmpty();
    }

    /** The link may be full again by the time of the signal. A waiter that finds it so renews its request. */
    private void signalIfWritable(RingLink link) {
        if (link.isWritable() && full.remove(link)) link.waiters.signal();
    }

    private void sweep() {
        sweptAt = System.nanoTime();
        Map<Long, Boolean> isAlive = new HashMap<>();
        for (RingLink link : links) {
            link.shrinkIfIdle();
            if (!isAlive.computeIfAbsent(link.peerProcess, RingMonitor::mayBeAlive)) link.onPeerDead();
        }
    }

    private static boolean mayBeAlive(long processId) {
        try {
            return AbstractName.isHeld(nameOf(processId));
        } catch (SystemCallException _) {
            return true;
        }
    }

    void close() {
        isStopped = true;
        LockSupport.unpark(thread);
        Threads.awaitEnd(thread);
        proofOfLife.close();
    }
}

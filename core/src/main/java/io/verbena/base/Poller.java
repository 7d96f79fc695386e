package io.verbena.base;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.internal.linux.SystemCallException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Sleeps until any of many sources may have work: it arms each, has each check again, and only then sleeps. An event
 * loop polls its queues, and calls {@link #await} when they were all empty. Thread-safe, though meant for one sleeper.
 */
public final class Poller implements AutoCloseable {
    /** Something that a poller waits for. Verbena's queues bring their own, through their {@code join} methods. */
    @FunctionalInterface
    public interface Source {
        /**
         * Arranges that new work wakes the poller, and then looks for work once more.
         *
         * @return 0 if there is work now; else the nanoseconds to the next deadline, or {@link Long#MAX_VALUE}
         */
        long prepareToSleep();
    }

    /** A clock that stands still until it is told to move, such as the simulator's. */
    public interface VirtualTime {
        long nanoTime();

        /** Lets that much time pass, or less if {@code until} comes to hold. */
        void pass(long nanos, BooleanSupplier until);
    }

    private static final int AWAKE = 0;
    private static final int SLEEPING = 1;
    private static final int WOKEN = 2;

    private final AtomicInteger state = new AtomicInteger(AWAKE);
    private final ReentrantLock sleepLock = new ReentrantLock();
    private volatile Membership[] members = {};
    private volatile WaitStrategy waitStrategy;
    private volatile boolean closed;

    private Poller(WaitStrategy waitStrategy) {
        this.waitStrategy = waitStrategy;
    }

    public static Poller open() {
        return new Poller(new ParkingWaitStrategy());
    }

    /** A poller that lets virtual time pass rather than sleep. It cannot watch descriptors. */
    public static Poller on(VirtualTime time) {
        return new Poller(new VirtualTimeWaitStrategy(time));
    }

    /** Waits for {@code source} too, until the membership is closed. */
    public synchronized Membership add(Source source) {
        checkOpen();
        Membership[] grown = Arrays.copyOf(members, members.length + 1);
        var member = new Membership(source);
        grown[grown.length - 1] = member;
        members = grown;
        if (sleepLock.isLocked()) wakeup();
        return member;
    }

    /**
     * Sleeps until a source may have work, {@link #wakeup} is called or the time is over. It may return sooner.
     *
     * @return false if the whole timeout has passed
     */
    public boolean await(Duration timeout) throws InterruptedException {
        return awaitNanos(NANOSECONDS.convert(timeout));
    }

    /** {@link #await} for loops that must not allocate. */
    public boolean awaitNanos(long timeoutNanos) throws InterruptedException {
        return sleep(timeoutNanos, null);
    }

    /**
     * For sources that threads share under a lock. The caller holds it once. It stays held while the sources are asked,
     * and is let go only for the sleep itself, as with a {@code Condition}.
     */
    public boolean awaitNanos(long timeoutNanos, Lock heldLock) throws InterruptedException {
        return sleep(timeoutNanos, heldLock);
    }

    @SuppressWarnings("LockNotBeforeTry") // The caller unlocks.
    private boolean sleep(long timeoutNanos, @Nullable Lock heldLock) throws InterruptedException {
        long start = nanoTime();
        if (!sleepLock.tryLock(timeoutNanos, NANOSECONDS)) return false;
        try {
            checkOpen();
            long allowed = Long.MAX_VALUE;
            for (Membership member : members) allowed = Math.min(allowed, member.source.prepareToSleep());
            long nanos = Math.min(allowed, Math.max(timeoutNanos, 0) - (nanoTime() - start));
            if (nanos > 0 && state.compareAndSet(AWAKE, SLEEPING)) {
                if (heldLock != null) heldLock.unlock();
                try {
                    waitStrategy.sleep(nanos);
                } finally {
                    if (heldLock != null) heldLock.lock();
                }
            }
            boolean woken = state.getAndSet(AWAKE) == WOKEN;
            if (Thread.interrupted()) throw new InterruptedException();
            return woken || allowed <= 0 || nanoTime() - start < timeoutNanos;
        } finally {
            sleepLock.unlock();
        }
    }

    /** The clock that this poller's timeouts follow. */
    public long nanoTime() {
        return waitStrategy.nanoTime();
    }

    /** Ends the current wait, or else the next one. It costs a system call only if a thread really sleeps. */
    public void wakeup() {
        if (state.getAndSet(WOKEN) == SLEEPING) waitStrategy.wakeup();
    }

    /** Ends the current wait. Later ones throw. */
    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        wakeup();
        sleepLock.lock();
        try {
            waitStrategy.close();
        } finally {
            sleepLock.unlock();
        }
    }

    private void checkOpen() {
        if (closed) throw new IllegalStateException("This poller is closed.");
    }

    private EpollWaitStrategy epollStrategy() {
        WaitStrategy current = waitStrategy;
        if (current instanceof EpollWaitStrategy epoll) return epoll;
        if (current instanceof VirtualTimeWaitStrategy)
            throw new IllegalStateException("A poller in virtual time cannot wait for a real device.");
        var epoll = new EpollWaitStrategy();
        waitStrategy = epoll;
        current.wakeup();
        return epoll;
    }

    /** A source's place in a poller. */
    public final class Membership implements AutoCloseable {
        private final Source source;
        private final List<Integer> descriptors = new ArrayList<>();
        private final List<Membership> included = new ArrayList<>();
        private volatile boolean isRemoved;

        private Membership(Source source) {
            this.source = source;
        }

        /** Also ends a wait while this file descriptor is readable. Linux only; leave before closing the descriptor. */
        public void watch(int descriptor) {
            synchronized (Poller.this) {
                checkOpen();
                try {
                    epollStrategy().watch(descriptor);
                } catch (SystemCallException failure) {
                    throw new RdmaException(
                            RdmaException.Kind.FAILED,
                            "Cannot watch file descriptor %d (%s). Check that it is open, and `ulimit -n`."
                                    .formatted(descriptor, failure.getMessage()),
                            failure);
                }
                descriptors.add(descriptor);
            }
        }

        /** Has {@code part} end when this membership does: for a source that is made of others. */
        public void include(Membership part) {
            synchronized (Poller.this) {
                if (isOpen()) included.add(part);
                else part.close();
            }
        }

        /** Wakes the poller. */
        public void wakeup() {
            Poller.this.wakeup();
        }

        public boolean isOpen() {
            return !isRemoved && !closed;
        }

        @Override
        public void close() {
            synchronized (Poller.this) {
                if (!isOpen()) return;
                isRemoved = true;
                members =
                        Arrays.stream(members).filter(member -> member != this).toArray(Membership[]::new);
                for (int descriptor : descriptors) epollStrategy().unwatch(descriptor);
                included.forEach(Membership::close);
            }
        }
    }
}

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
 * Lets a thread sleep until any of several sources, such as completion queues and endpoints, may have work. An event
 * loop polls its sources, and calls {@link #await} when all of them were idle. No wake-up is lost, because the poller
 * arms each source and has it check for work again before the thread sleeps.
 *
 * <p>A poller is thread-safe, but only one thread sleeps in it at a time.
 */
public final class Poller implements AutoCloseable {
    /** Something that a poller waits for. Verbena's queues and endpoints add their own sources in {@code join}. */
    @FunctionalInterface
    public interface Source {
        /**
         * Arranges for new work to wake the poller, and then checks for work once more.
         *
         * @return 0 if there is work now; otherwise the nanoseconds to the next deadline, or {@link Long#MAX_VALUE}
         */
        long prepareToSleep();
    }

    /** A clock that advances only on request, such as the simulator's. */
    public interface VirtualTime {
        long nanoTime();

        /** Advances the clock by {@code nanos}, but stops as soon as {@code until} is true. */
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

    /** Returns a poller that advances virtual time instead of sleeping. Such a poller cannot watch descriptors. */
    public static Poller on(VirtualTime time) {
        return new Poller(new VirtualTimeWaitStrategy(time));
    }

    /** Adds a source, which this poller waits for until the returned membership is closed. */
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
     * Sleeps until a source may have work, {@link #wakeup} is called or the timeout passes. May also return early.
     *
     * @return false if the whole timeout has passed
     */
    public boolean await(Duration timeout) throws InterruptedException {
        return awaitNanos(NANOSECONDS.convert(timeout));
    }

    /** Like {@link #await}, for loops that must not allocate a {@code Duration}. */
    public boolean awaitNanos(long timeoutNanos) throws InterruptedException {
        return sleep(timeoutNanos, null);
    }

    /**
     * Like {@link #awaitNanos(long)}, for sources that several threads share under a lock. The caller must hold {@code
     * heldLock} exactly once. The poller checks the sources under the lock and releases it only while the thread
     * sleeps, as a {@code Condition} does.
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

    /** Returns the time on the clock that this poller's timeouts follow. */
    public long nanoTime() {
        return waitStrategy.nanoTime();
    }

    /** Ends the current wait, or the next wait if no thread is waiting. Makes a system call only if a thread sleeps. */
    public void wakeup() {
        if (state.getAndSet(WOKEN) == SLEEPING) waitStrategy.wakeup();
    }

    /** Ends the current wait. Later waits throw {@link IllegalStateException}. */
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

    /** The registration of a source with a poller. Closing the membership removes the source. */
    public final class Membership implements AutoCloseable {
        private final Source source;
        private final List<Integer> descriptors = new ArrayList<>();
        private final List<Membership> included = new ArrayList<>();
        private volatile boolean isRemoved;

        private Membership(Source source) {
            this.source = source;
        }

        /**
         * Makes the poller wake while the descriptor is readable. Linux only. Close this membership before the
         * descriptor.
         */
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

        /** Closes {@code part} together with this membership. Use this for a source that is made of other sources. */
        public void include(Membership part) {
            synchronized (Poller.this) {
                if (isOpen()) included.add(part);
                else part.close();
            }
        }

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

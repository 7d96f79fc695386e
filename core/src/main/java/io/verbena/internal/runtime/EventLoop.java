package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;

/**
 * The timers of one polled endpoint, and the signals that other threads raise for it. Reading the clock costs as much
 * as a message, so a fast poller reads it only every few polls, and timers and signals run in batches, called ticks.
 */
public final class EventLoop {
    private static final long TICK_NANOS = 250_000;
    private static final int MAX_POLLS_PER_CLOCK_READ = 32;

    /** The limit lets the queues be polled in between, while thousands of sockets have news. */
    private static final int MAX_SIGNALS_PER_TICK = 64;

    private final Platform platform;
    private final TimerHeap timers = new TimerHeap();
    private final Queue<Signal> raised = new ConcurrentLinkedQueue<>();
    private final List<Joined> joined = new CopyOnWriteArrayList<>();
    private final List<Function<Poller, Poller.Membership>> sources = new ArrayList<>();
    private Runnable onSignal = () -> {};
    private long timersStarted;
    private long clockReadAt;
    private long tickedAt;
    private int pollsPerClockRead = 1;
    private int pollsToClockRead;
    private boolean hasMadeControlCall;
    private boolean haveTimersWaited;

    private record Joined(Poller poller, Poller.Membership membership) {}

    public EventLoop(Platform platform) {
        this.platform = platform;
        this.clockReadAt = platform.nanoTime();
        this.tickedAt = clockReadAt - TICK_NANOS;
    }

    public long now() {
        return platform.nanoTime();
    }

    /** Call this once in each poll. Poll the queues before {@link #tick}, so that no timer overtakes an arrival. */
    public boolean isTickDue() {
        return isClockReadDue() && readClock();
    }

    /**
     * The first half of {@link #isTickDue}. It is true in at least every 32nd poll, and in every poll of a slow poller.
     */
    public boolean isClockReadDue() {
        return --pollsToClockRead <= 0;
    }

    /** The second half of {@link #isTickDue}. */
    public boolean readClock() {
        long now = now();
        pollsPerClockRead =
                now - clockReadAt < TICK_NANOS / 2 ? Math.min(2 * pollsPerClockRead, MAX_POLLS_PER_CLOCK_READ) : 1;
        pollsToClockRead = pollsPerClockRead;
        clockReadAt = now;
        if (now - tickedAt < TICK_NANOS && raised.isEmpty()) return false;
        tickedAt = now;
        return true;
    }

    /**
     * Runs the signals that have been raised, up to a limit, and the timers that were due. Returns how many. The first that
     * makes a {@link #onControlCall control call} ends the tick, and signals and timers take turns at being that one.
     */
    public int tick() {
        int work = 0;
        hasMadeControlCall = false;
        if (!haveTimersWaited) {
            for (int left = raised.isEmpty() ? 0 : signalsForTick(); left > 0 && !hasMadeControlCall; left--, work++)
                raised.remove().deliver();
        }
        haveTimersWaited = hasMadeControlCall && isDue();
        for (int left = timers.size(); left > 0 && isDue() && !hasMadeControlCall; left--, work++)
            timers.first().fire();
        return work;
    }

    /**
     * Tells that the present step has created, modified or closed an object of a NIC. That takes a large part of a millisecond,
     * so further steps that might do the same wait for a later poll, and a crowd of them holds up no traffic for long.
     */
    public void onControlCall() {
        hasMadeControlCall = true;
    }

    public boolean hasMadeControlCall() {
        return hasMadeControlCall;
    }

    public void allowControlCall() {
        hasMadeControlCall = false;
    }

    /** They are counted beforehand, so that a signal that raises itself again waits for the next tick. */
    private int signalsForTick() {
        int count = 0;
        for (Iterator<Signal> each = raised.iterator(); count < MAX_SIGNALS_PER_TICK && each.hasNext(); each.next())
            count++;
        return count;
    }

    private boolean isDue() {
        return timers.size() > 0 && tickedAt - timers.first().deadline >= 0;
    }

    /** Returns the nanoseconds to the next timer, or {@link Long#MAX_VALUE}, and makes the next poll a tick. */
    public long prepareToSleep() {
        long now = now();
        pollsToClockRead = 0;
        tickedAt = now - TICK_NANOS;
        if (!raised.isEmpty()) return 0;
        return timers.size() == 0 ? Long.MAX_VALUE : Math.max(0, timers.first().deadline - now);
    }

    /** Has the poller wait for {@code owner}, for the signals, and for every source, present and future. */
    public Poller.Membership join(Poller poller, Poller.Source owner) {
        joined.removeIf(old -> !old.membership.isOpen());
        Poller.Membership membership = poller.add(owner);
        sources.forEach(source -> membership.include(source.apply(poller)));
        joined.add(new Joined(poller, membership));
        return membership;
    }

    /** Has every poller that the loop joins wait for a queue too, given the queue's {@code join} method. */
    public void addSource(Function<Poller, Poller.Membership> source) {
        sources.add(source);
        for (Joined each : joined) {
            if (each.membership.isOpen()) each.membership.include(source.apply(each.poller));
        }
    }

    /** Has {@code action} run whenever a signal is raised, for an owner that has no poller to wake. */
    void onSignal(Runnable action) {
        onSignal = action;
    }

    /** Leaves every poller, and wakes it. */
    public void close() {
        for (Joined each : joined) {
            each.membership.close();
            each.membership.wakeup();
        }
    }

    public Timer newTimer(Runnable action) {
        return new Timer(action);
    }

    /** Returns a signal. Any thread may run the signal, and {@code action} then runs in the loop's next tick. */
    public Runnable newSignal(Runnable action) {
        return new Signal(action);
    }

    /** A reusable timer. Timers with the same deadline run in the order in which they were started. */
    public final class Timer {
        private final Runnable action;
        private long deadline;
        private long order;

        /** Only {@link TimerHeap} changes this. */
        int heapIndex = TimerHeap.ABSENT;

        private Timer(Runnable action) {
            this.action = action;
        }

        public boolean isRunning() {
            return heapIndex != TimerHeap.ABSENT;
        }

        /** Replaces any earlier deadline. */
        public void start(long delayNanos) {
            stop();
            deadline = now() + Math.clamp(delayNanos, 0, Long.MAX_VALUE >> 2);
            order = timersStarted++;
            timers.add(this);
        }

        public void start(Duration delay) {
            start(NANOSECONDS.convert(delay));
        }

        public void stop() {
            if (isRunning()) timers.remove(this);
        }

        private void fire() {
            stop();
            action.run();
        }

        boolean isBefore(Timer other) {
            return deadline != other.deadline ? deadline - other.deadline < 0 : order < other.order;
        }
    }

    private final class Signal implements Runnable {
        private final AtomicBoolean isRaised = new AtomicBoolean();
        private final Runnable action;

        Signal(Runnable action) {
            this.action = action;
        }

        @Override
        public void run() {
            if (isRaised.getAndSet(true)) return;
            try {
                raised.add(this);
                onSignal.run();
                for (Joined each : joined) each.membership.wakeup();
            } catch (RuntimeException | Error failure) {
                isRaised.set(false); // Otherwise every later call would take the signal for raised, and do nothing.
                throw failure;
            }
        }

        void deliver() {
            isRaised.set(false);
            action.run();
        }
    }
}

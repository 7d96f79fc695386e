package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The timers of one polled endpoint, and the calls that other threads have for it. Reading the clock costs as much as a
 * message, so a fast poller reads it only now and then, and timers run at <em>ticks</em>.
 */
public final class EventLoop {
    private static final long TICK_NANOS = 250_000;
    private static final int MAX_POLLS_PER_LOOK = 16;

    private final Platform platform;
    private final PriorityQueue<Timer> timers = new PriorityQueue<>();
    private final Queue<Signal> raised = new ConcurrentLinkedQueue<>();
    private final List<Joined> joined = new CopyOnWriteArrayList<>();
    private final List<Function<Poller, Poller.Membership>> sources = new ArrayList<>();
    private Runnable onSignal = () -> {};
    private long timersStarted;
    private long lookedAt;
    private long tickedAt;
    private int pollsPerLook = 1;
    private int pollsToLook;

    private record Joined(Poller poller, Poller.Membership membership) {}

    public EventLoop(Platform platform) {
        this.platform = platform;
        this.lookedAt = platform.nanoTime();
        this.tickedAt = lookedAt - TICK_NANOS;
    }

    public long now() {
        return platform.nanoTime();
    }

    /** Ask once in each poll. If it is, poll the queues, so that what has come counts, and then {@link #tick}. */
    public boolean isTickDue() {
        return --pollsToLook <= 0 && look();
    }

    private boolean look() {
        long now = now();
        pollsPerLook = now - lookedAt < TICK_NANOS / 2 ? Math.min(2 * pollsPerLook, MAX_POLLS_PER_LOOK) : 1;
        pollsToLook = pollsPerLook;
        lookedAt = now;
        if (now - tickedAt < TICK_NANOS && raised.isEmpty()) return false;
        tickedAt = now;
        return true;
    }

    /** Runs the signals, and the timers that were due when the tick began. Returns how many. */
    public int tick() {
        int work = 0;
        for (int left = raised.isEmpty() ? 0 : raised.size(); left > 0; left--, work++)
            raised.remove().deliver();
        for (int left = timers.size(); left > 0 && isDue(timers.peek()); left--, work++)
            timers.remove().fire();
        return work;
    }

    private boolean isDue(@Nullable Timer timer) {
        return timer != null && tickedAt - timer.deadline >= 0;
    }

    /** The time to the next timer, or {@link Long#MAX_VALUE}. The next poll is a tick. */
    public long prepareToSleep() {
        long now = now();
        pollsToLook = 0;
        tickedAt = now - TICK_NANOS;
        Timer next = timers.peek();
        return !raised.isEmpty() ? 0 : next == null ? Long.MAX_VALUE : Math.max(0, next.deadline - now);
    }

    /** Has the poller wait for {@code owner}, for the signals, and for every source, present and future. */
    public Poller.Membership join(Poller poller, Poller.Source owner) {
        joined.removeIf(old -> !old.membership.isOpen());
        Poller.Membership membership = poller.add(owner);
        for (Function<Poller, Poller.Membership> source : sources) membership.include(source.apply(poller));
        joined.add(new Joined(poller, membership));
        return membership;
    }

    /** For a queue's {@code join} method. */
    public void addSource(Function<Poller, Poller.Membership> source) {
        sources.add(source);
        for (Joined each : joined) {
            if (each.membership.isOpen()) each.membership.include(source.apply(each.poller));
        }
    }

    /** For an owner that has no poller to be woken. */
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

    /** Returns what any thread may run, to have {@code action} run soon in the loop. */
    public Runnable newSignal(Runnable action) {
        return new Signal(action);
    }

    /** Reusable, and allocates nothing. Timers of one instant run in the order in which they were started. */
    public final class Timer implements Comparable<Timer> {
        private final Runnable action;
        private long deadline;
        private long order;
        private boolean isRunning;

        private Timer(Runnable action) {
            this.action = action;
        }

        public boolean isRunning() {
            return isRunning;
        }

        /** Replaces any earlier deadline. */
        public void start(long delayNanos) {
            stop();
            deadline = now() + Math.clamp(delayNanos, 0, Long.MAX_VALUE >> 2);
            order = timersStarted++;
            isRunning = true;
            timers.add(this);
        }

        public void start(Duration delay) {
            start(NANOSECONDS.convert(delay));
        }

        public void stop() {
            if (isRunning) timers.remove(this);
            isRunning = false;
        }

        private void fire() {
            isRunning = false;
            action.run();
        }

        @Override
        public int compareTo(Timer other) {
            return deadline != other.deadline
                    ? Long.signum(deadline - other.deadline)
                    : Long.compare(order, other.order);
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

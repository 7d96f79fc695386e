package io.verbena.internal.runtime;

import io.verbena.base.Poller;
import io.verbena.internal.util.FailureLog;
import io.verbena.internal.util.Threads;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * An event loop that runs without its user: on a thread of its own, or in a simulation from the timeline. Set it up,
 * and then {@link #start} it. From then on only its own tasks and timers touch its {@link #loop}, so that, unlike with
 * a {@link BlockingDriver}, other threads never wait for a task that blocks. The thread outlives whatever is thrown,
 * an {@link Error} too, and ends only with {@link #stop}.
 */
public final class BackgroundLoop {
    /** A failure may come again at once, so the thread pauses after each. */
    private static final long PAUSE_AFTER_FAILURE_NANOS = 50_000_000;

    public final Platform platform;
    public final EventLoop loop;
    private final String name;
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final Runnable signal;
    private final FailureLog log;
    private IntSupplier poll = this::tickIfDue;
    private Consumer<Throwable> onFailure = _ -> {};
    private @Nullable Throwable unreported;
    private @Nullable Poller poller;
    private volatile @Nullable Thread thread;
    private volatile boolean isStopped;
    private boolean isInTurn;
    private long lastScheduledTurn;

    public BackgroundLoop(Platform platform, String name) {
        this.platform = platform;
        this.name = "verbena-" + name;
        this.log = new FailureLog(BackgroundLoop.class, this.name + " has failed in a task");
        this.loop = new EventLoop(platform);
        this.signal = loop.newSignal(this::runTasks);
    }

    /**
     * Has the loop's thread call {@code action} after a task, a timer or a poll has thrown and may have left its work
     * half done. If the action throws too, it is called again after a pause. Set it before {@link #start} or in a task.
     */
    public void onFailure(Consumer<Throwable> action) {
        onFailure = action;
    }

    public void start() {
        start(poll);
    }

    /**
     * Starts the loop for an owner that has queues to poll. {@code ownPoll} ticks the loop, and returns the work done.
     */
    public void start(IntSupplier ownPoll) {
        poll = ownPoll;
        if (platform.hasThreads()) {
            Thread own = Thread.ofPlatform().daemon().name(name).unstarted(this::run);
            thread = own;
            own.start();
        } else {
            loop.onSignal(() -> scheduleTurn(0));
            scheduleTurn(0);
        }
    }

    /** Any thread may call this method. A task that comes after {@link #stop} is dropped. */
    public void execute(Runnable task) {
        if (isStopped) return;
        tasks.add(task);
        signal.run();
    }

    /** Returns an owner of promises whose timeouts and clean-ups run on this loop. */
    public PromiseOwner newPromiseOwner() {
        return new PromiseOwner(loop, platform::runCallback) {
            @Override
            void runCleanUp(Runnable cleanUp) {
                execute(cleanUp);
            }

            @Override
            void pollFor(Promise<?> promise) {
                if (!platform.hasThreads()) passVirtualTime(promise);
            }
        };
    }

    private void passVirtualTime(Promise<?> awaited) {
        try (Poller clock = platform.pollers().get()) {
            awaited.onReported(clock::wakeup);
            while (!awaited.isDone()) clock.await(Duration.ofHours(1));
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private void runTasks() {
        for (Runnable task = tasks.poll(); task != null && !isStopped; task = tasks.poll()) {
            guarded(task);
            if (!loop.hasMadeControlCall() || unreported != null) continue;
            signal.run();
            return;
        }
    }

    private int tickIfDue() {
        return loop.isTickDue() ? loop.tick() : 0;
    }

    private void run() {
        while (!isStopped) {
            try {
                turn();
            } catch (RuntimeException | Error failure) {
                record(failure);
                LockSupport.parkNanos(PAUSE_AFTER_FAILURE_NANOS);
            }
        }
        if (poller != null) poller.close();
    }

    private void turn() {
        log.flush();
        // A poll that keeps failing may never reach the tasks, and stop() waits for one of them.
        if (unreported != null) runTasks();
        Throwable failure = unreported;
        if (failure != null && !isStopped) onFailure.accept(failure);
        unreported = null;
        if (!isStopped && poll.getAsInt() == 0 && !isStopped && unreported == null) sleep(joinedPoller());
    }

    private Poller joinedPoller() {
        if (poller != null) return poller;
        Poller fresh = platform.pollers().get();
        try {
            var _ = loop.join(fresh, loop::prepareToSleep);
        } catch (RuntimeException | Error failure) {
            fresh.close();
            throw failure;
        }
        poller = fresh;
        return fresh;
    }

    private static void sleep(Poller poller) {
        try {
            poller.awaitNanos(Long.MAX_VALUE);
        } catch (InterruptedException _) {
            // Only stop() ends this thread.
        }
    }

    private void scheduleTurn(long nanos) {
        long turn = ++lastScheduledTurn;
        platform.after(nanos, () -> {
            if (turn == lastScheduledTurn) simulateTurn();
        });
    }

    /** A poll lets virtual time pass, so a turn can begin within another. */
    private void simulateTurn() {
        if (isInTurn || isStopped) return;
        isInTurn = true;
        try {
            loop.prepareToSleep();
            var _ = poll.getAsInt();
        } finally {
            isInTurn = false;
        }
        long nanos = loop.prepareToSleep();
        if (nanos != Long.MAX_VALUE) scheduleTurn(nanos);
    }

    /** One task's failure must not keep the others from running. A simulation throws the failure to its test. */
    private void guarded(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException | Error failure) {
            if (!platform.hasThreads()) throw failure;
            record(failure);
        }
    }

    /** Never throws. */
    private void record(Throwable failure) {
        if (unreported == null) unreported = failure;
        log.add(failure);
    }

    /** Runs {@code last} as the last task, and waits for the thread to end. Does nothing if the loop has stopped. */
    public void stop(Runnable last) {
        Runnable ending = () -> {
            if (isStopped) return;
            isStopped = true;
            last.run();
        };
        Thread own = thread;
        if (own == null || own.equals(Thread.currentThread())) {
            ending.run();
        } else {
            execute(ending);
            Threads.awaitEnd(own);
        }
    }
}

package io.verbena.link;

import io.verbena.base.Poller;
import io.verbena.site.World;
import io.verbena.spi.Threads;
import java.lang.System.Logger.Level;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A loop that runs without its user: on a thread of its own, or in a simulation from the timeline. Set it up, and then
 * {@link #start} it. From then on only its own tasks and timers touch its {@link #loop}.
 */
public final class Agent {
    public final World world;
    public final Loop loop;
    private final String name;
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final Runnable signal;
    private IntSupplier poll = this::tickIfDue;
    private volatile @Nullable Thread thread;
    private volatile boolean isStopped;
    private boolean isInTurn;
    private long visits;

    public Agent(World world, String name) {
        this.world = world;
        this.name = "verbena-" + name;
        this.loop = new Loop(world);
        this.signal = loop.newSignal(this::runTasks);
    }

    public void start() {
        start(poll);
    }

    /** For an owner that has queues to poll too. {@code ownPoll} ticks the loop, and returns the work done. */
    public void start(IntSupplier ownPoll) {
        poll = ownPoll;
        if (world.hasThreads()) {
            Thread own = Thread.ofPlatform().daemon().name(name).unstarted(this::run);
            thread = own;
            own.start();
        } else {
            loop.onSignal(() -> visitAfter(0));
            visitAfter(0);
        }
    }

    /** Any thread may call it. A task that comes after {@link #stop} is dropped. */
    public void execute(Runnable task) {
        if (isStopped) return;
        tasks.add(task);
        signal.run();
    }

    private void runTasks() {
        for (Runnable task = tasks.poll(); task != null && !isStopped; task = tasks.poll()) guarded(task);
    }

    private int tickIfDue() {
        return loop.isTickDue() ? loop.tick() : 0;
    }

    private void run() {
        try (Poller poller = world.pollers().get()) {
            var _ = loop.join(poller, loop::prepareToSleep);
            while (!isStopped) {
                guarded(() -> {
                    if (poll.getAsInt() == 0 && !isStopped) sleep(poller);
                });
            }
        }
    }

    private static void sleep(Poller poller) {
        try {
            poller.awaitNanos(Long.MAX_VALUE);
        } catch (InterruptedException _) {
            // Only stop() ends this thread.
        }
    }

    private void visitAfter(long nanos) {
        long visit = ++visits;
        world.after(nanos, () -> {
            if (visit == visits) visit();
        });
    }

    /** A poll lets virtual time pass, so a visit can begin within another. */
    private void visit() {
        if (isInTurn || isStopped) return;
        isInTurn = true;
        try {
            loop.prepareToSleep();
            var _ = poll.getAsInt();
        } finally {
            isInTurn = false;
        }
        long nanos = loop.prepareToSleep();
        if (nanos != Long.MAX_VALUE) visitAfter(nanos);
    }

    /** One task's failure must not silence the others. In a simulation it is the test's to see. */
    private void guarded(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException failure) {
            if (!world.hasThreads()) throw failure;
            System.getLogger(Agent.class.getName()).log(Level.ERROR, name + " has failed in a task", failure);
        }
    }

    /** Runs {@code last} as its last task, and waits for that. Does nothing if it has stopped. */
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

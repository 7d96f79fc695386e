package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.util.ServiceLoop;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.BooleanSupplier;

/** Makes the module's threads, which take nothing over from the program's thread that happens to start them. */
final class BackgroundThreads {
    private static final long IDLE_SECONDS = 10;

    private BackgroundThreads() {}

    static ThreadFactory factory(String job) {
        return task -> {
            Thread thread = Thread.ofPlatform()
                    .daemon()
                    .name("verbena-sockets-" + job)
                    .inheritInheritableThreadLocals(false)
                    .unstarted(task);
            thread.setContextClassLoader(BackgroundThreads.class.getClassLoader());
            return thread;
        };
    }

    /** Starts a thread that repeats the step for as long as the step returns true, whatever the step throws. */
    static Thread startLoop(String job, BooleanSupplier step) {
        String failure = "The sockets' " + job + " thread has failed, and goes on.";
        Thread thread = factory(job).newThread(new ServiceLoop(BackgroundThreads.class, failure, step, () -> {}));
        thread.start();
        return thread;
    }

    /** Returns a pool whose threads start on demand, and end when they are idle. */
    static ScheduledThreadPoolExecutor newPool(String job, int threads) {
        var pool = new ScheduledThreadPoolExecutor(threads, factory(job), new ThreadPoolExecutor.DiscardPolicy());
        pool.setRemoveOnCancelPolicy(true);
        pool.setKeepAliveTime(IDLE_SECONDS, SECONDS);
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }
}

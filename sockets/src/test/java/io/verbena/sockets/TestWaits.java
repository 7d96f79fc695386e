package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Waits for what another thread does, with a deadline. */
final class TestWaits {
    private static final Duration TIMEOUT = Duration.ofSeconds(Long.getLong("verbena.test.timeout", 60));

    @FunctionalInterface
    interface Condition {
        boolean holds() throws Exception;
    }

    /** A call that runs on a thread of its own. */
    record Call<T>(Thread thread, FutureTask<T> task) {
        T result() throws Exception {
            return task.get(TIMEOUT.toSeconds(), SECONDS);
        }

        Throwable failure() {
            Throwable thrown = catchThrowable(this::result);
            assertThat(thrown).isInstanceOf(ExecutionException.class);
            return thrown.getCause();
        }

        /** Returns once the thread sleeps, in Java or in the kernel, where it stays until something happens. */
        Call<T> blocked() {
            var seen = new AtomicInteger();
            until(
                    () -> {
                        assertThat(task.isDone())
                                .as("the call has returned: %s", task)
                                .isFalse();
                        StackTraceElement[] stack = thread.getStackTrace();
                        boolean sleeps = thread.getState() == Thread.State.WAITING
                                || thread.getState() == Thread.State.TIMED_WAITING
                                || (stack.length > 0
                                        && stack[0].isNativeMethod()
                                        && stack[0].getClassName().startsWith("sun.nio.ch"));
                        return seen.updateAndGet(times -> sleeps ? times + 1 : 0) >= 10;
                    },
                    () -> "a blocked thread");
            return this;
        }
    }

    private TestWaits() {}

    static void until(Condition condition, Supplier<String> what) {
        long start = System.nanoTime();
        try {
            while (!condition.holds()) {
                if (System.nanoTime() - start > TIMEOUT.toNanos())
                    throw new AssertionError("Waited in vain for " + what.get());
                LockSupport.parkNanos(500_000);
            }
        } catch (Exception failure) {
            throw new AssertionError(failure);
        }
    }

    static <T> Call<T> start(Callable<T> call) {
        return start(Thread.ofPlatform().daemon(), call);
    }

    static <T> Call<T> start(Thread.Builder builder, Callable<T> call) {
        var task = new FutureTask<>(call);
        return new Call<>(builder.start(task), task);
    }
}

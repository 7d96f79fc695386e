package io.verbena.internal.runtime;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Poller;
import io.verbena.internal.util.LoggingWarmup;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Everything that a transport takes from the system, so that the simulator can stand in for the system.
 *
 * @param hostId equal for processes that share a kernel and a network namespace; {@link #UNKNOWN_HOST} where the system
 *     does not tell
 * @param callbacks runs actions that may block, such as what users chain to a future
 * @param timeline stands in for threads in a simulation, and is otherwise null
 */
public record Platform(
        LongSupplier clock,
        Supplier<Poller> pollers,
        RandomGenerator random,
        Sockets sockets,
        long hostId,
        Executor callbacks,
        @Nullable Timeline timeline) {
    /** Runs actions when their virtual time has come. */
    public interface Timeline {
        void after(long nanos, Runnable action);

        /** Lets the time of one poll pass. */
        void onEmptyPoll();
    }

    public static final long UNKNOWN_HOST = 0;

    public static Platform real() {
        LoggingWarmup.prepare();
        return new Platform(
                System::nanoTime,
                Poller::open,
                new SecureRandom(),
                new TcpSockets(),
                thisHostId(),
                newCallbackPool(),
                null);
    }

    /** Uses platform threads, because the user's virtual threads could keep ours from running. */
    private static Executor newCallbackPool() {
        return new ThreadPoolExecutor(
                0,
                Integer.MAX_VALUE,
                1,
                SECONDS,
                new SynchronousQueue<>(),
                Thread.ofPlatform().daemon().name("verbena-callback").factory());
    }

    private static long thisHostId() {
        try {
            String kernel = Files.readString(Path.of("/proc/sys/kernel/random/boot_id"));
            Path namespace = Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
            return UUID.nameUUIDFromBytes((kernel + namespace).getBytes(UTF_8)).getMostSignificantBits();
        } catch (IOException _) {
            return UNKNOWN_HOST;
        }
    }

    public long nanoTime() {
        return clock.getAsLong();
    }

    public boolean hasThreads() {
        return timeline == null;
    }

    /** Schedules an action on the timeline. Call this only in a simulation. */
    public void after(long nanos, Runnable action) {
        Objects.requireNonNull(timeline).after(nanos, action);
    }

    /** Runs an action that may block. If no thread can be started, running it here beats a future that never ends. */
    public void runCallback(Runnable action) {
        try {
            callbacks.execute(action);
        } catch (OutOfMemoryError _) {
            action.run();
        }
    }

    public UUID randomUuid() {
        return new UUID(random.nextLong(), random.nextLong());
    }

    public boolean isOtherHost(long otherHostId) {
        return hostId != otherHostId && hostId != UNKNOWN_HOST && otherHostId != UNKNOWN_HOST;
    }
}

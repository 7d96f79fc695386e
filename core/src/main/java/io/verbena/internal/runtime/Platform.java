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
 * All that a transport takes from outside, so that the simulator can stand in for it.
 *
 * @param place equal for processes that share a kernel and a network namespace; {@link #UNKNOWN_PLACE} where the system
 *     does not tell
 * @param timeline a simulation's, which stands in for threads
 */
public record Platform(
        LongSupplier clock,
        Supplier<Poller> pollers,
        RandomGenerator random,
        Sockets sockets,
        long place,
        Executor bystanders,
        @Nullable Timeline timeline) {
    /** Runs actions when their virtual time has come. */
    public interface Timeline {
        void after(long nanos, Runnable action);
    }

    public static final long UNKNOWN_PLACE = 0;

    public static Platform real() {
        LoggingWarmup.prepare();
        return new Platform(
                System::nanoTime,
                Poller::open,
                new SecureRandom(),
                new TcpSockets(),
                thisPlace(),
                newBystanders(),
                null);
    }

    /** Not virtual threads, which the user's own could keep from running. */
    private static Executor newBystanders() {
        return new ThreadPoolExecutor(
                0,
                Integer.MAX_VALUE,
                1,
                SECONDS,
                new SynchronousQueue<>(),
                Thread.ofPlatform().daemon().name("verbena-callback").factory());
    }

    private static long thisPlace() {
        try {
            String kernel = Files.readString(Path.of("/proc/sys/kernel/random/boot_id"));
            Path namespace = Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
            return UUID.nameUUIDFromBytes((kernel + namespace).getBytes(UTF_8)).getMostSignificantBits();
        } catch (IOException _) {
            return UNKNOWN_PLACE;
        }
    }

    public long nanoTime() {
        return clock.getAsLong();
    }

    public boolean hasThreads() {
        return timeline == null;
    }

    /** Only in a simulation. */
    public void after(long nanos, Runnable action) {
        Objects.requireNonNull(timeline).after(nanos, action);
    }

    /** Runs the action soon, where it may block and holds no lock. */
    public void apart(Runnable action) {
        bystanders.execute(action);
    }

    public UUID unguessable() {
        return new UUID(random.nextLong(), random.nextLong());
    }

    public boolean isElsewhere(long otherPlace) {
        return place != otherPlace && place != UNKNOWN_PLACE && otherPlace != UNKNOWN_PLACE;
    }
}

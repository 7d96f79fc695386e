package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Gid;
import io.verbena.internal.pool.Adapter;
import java.util.LinkedHashMap;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.function.LongSupplier;

/** Remembers for a while which paths did not work, so that the next connection need not wait for them. Thread-safe. */
public final class FailedPaths {
    private static final long RETENTION_NANOS = SECONDS.toNanos(30);
    private static final int CAPACITY = 4096;

    private record Key(Adapter from, Gid to) {}

    private record Failure(long at, String reason) {}

    private final SequencedMap<Key, Failure> failures = new LinkedHashMap<>();
    private final LongSupplier clock;

    FailedPaths(LongSupplier clock) {
        this.clock = clock;
    }

    public synchronized void remember(Adapter from, Gid to, String reason) {
        failures.putLast(new Key(from, to), new Failure(clock.getAsLong(), reason));
        if (failures.size() > CAPACITY) failures.pollFirstEntry();
    }

    /** Returns why the path has failed recently, if it has. */
    public synchronized Optional<String> recall(Adapter from, Gid to) {
        return Optional.ofNullable(failures.get(new Key(from, to)))
                .filter(failure -> clock.getAsLong() - failure.at < RETENTION_NANOS)
                .map(Failure::reason);
    }
}

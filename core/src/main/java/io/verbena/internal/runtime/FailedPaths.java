package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Gid;
import io.verbena.internal.pool.Adapter;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Remembers for a while which paths did not work, so that the next connection need not wait for them. Thread-safe. */
public final class FailedPaths {
    private static final long RETENTION_NANOS = SECONDS.toNanos(30);
    private static final int CAPACITY = 4096;

    /** A TCP address has no device, and any other path no port. */
    private record Key(@Nullable Adapter from, Gid to, int port) {}

    private record Failure(long at, String reason) {}

    private final SequencedMap<Key, Failure> failures = new LinkedHashMap<>();
    private final LongSupplier clock;

    FailedPaths(LongSupplier clock) {
        this.clock = clock;
    }

    public void remember(Adapter from, Gid to, String reason) {
        remember(new Key(from, to, 0), reason);
    }

    public void remember(InetSocketAddress tcp, String reason) {
        remember(keyOf(tcp), reason);
    }

    private static Key keyOf(InetSocketAddress tcp) {
        return new Key(null, Gid.of(tcp.getAddress()), tcp.getPort());
    }

    private synchronized void remember(Key key, String reason) {
        failures.putLast(key, new Failure(clock.getAsLong(), reason));
        if (failures.size() > CAPACITY) failures.pollFirstEntry();
    }

    /** Returns why the path has failed recently, if it has. */
    public Optional<String> recall(Adapter from, Gid to) {
        return recall(new Key(from, to, 0));
    }

    public Optional<String> recall(InetSocketAddress tcp) {
        return recall(keyOf(tcp));
    }

    private synchronized Optional<String> recall(Key key) {
        return Optional.ofNullable(failures.get(key))
                .filter(failure -> clock.getAsLong() - failure.at < RETENTION_NANOS)
                .map(Failure::reason);
    }
}

package io.verbena.provider.spi;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Gid;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Remembers which peers have lately answered ARP or neighbour discovery, and looks the others up in the background. On a
 * RoCE NIC, making an address handle or moving to RTR otherwise blocks for a second if the peer is dead. Thread-safe.
 */
public final class NeighbourCache {
    /** Linux keeps using a neighbour's address for longer than this, even if the neighbour has died meanwhile. */
    private static final long SUCCESS_NANOS = SECONDS.toNanos(2);

    private static final long FAILURE_NANOS = SECONDS.toNanos(1);
    private static final int MAX_LOOKUPS = 4096;

    /** Looks a peer up without blocking. */
    @FunctionalInterface
    public interface Resolver {
        /** Later gives {@code onDone} the reason why the peer cannot be reached, or null. */
        void resolve(Route route, Consumer<@Nullable String> onDone);
    }

    private record Key(int port, int sourceGidIndex, Optional<Gid> peer) {}

    private record Result(long at, @Nullable String failure) {}

    private final Map<Key, Set<Runnable>> lookups = new HashMap<>();
    private final SequencedMap<Key, Result> results = new LinkedHashMap<>();
    private final LongSupplier clock;
    private final Resolver resolver;

    public NeighbourCache(LongSupplier clock, Resolver resolver) {
        this.clock = clock;
        this.resolver = resolver;
    }

    /** Implements {@link DeviceHandle#tryResolve}. */
    public synchronized boolean tryResolve(Route route, Runnable onDone) {
        var key = new Key(route.port(), route.sourceGidIndex(), route.destinationGid());
        Result result = results.get(key);
        if (result != null && isFresh(result)) {
            if (result.failure == null) return true;
            throw new RdmaException(RdmaException.Kind.UNAVAILABLE, result.failure);
        }
        if (!lookups.containsKey(key)) {
            if (lookups.size() == MAX_LOOKUPS)
                throw new RdmaException(
                        RdmaException.Kind.EXHAUSTED,
                        "The addresses of %d peers are being looked up. Connect to fewer at once."
                                .formatted(MAX_LOOKUPS));
            resolver.resolve(route, failure -> finish(key, failure).forEach(Runnable::run));
        }
        lookups.computeIfAbsent(key, _ -> new LinkedHashSet<>()).add(onDone);
        return false;
    }

    private boolean isFresh(Result result) {
        return clock.getAsLong() - result.at < (result.failure == null ? SUCCESS_NANOS : FAILURE_NANOS);
    }

    private synchronized Set<Runnable> finish(Key key, @Nullable String failure) {
        while (!results.isEmpty() && !isFresh(results.firstEntry().getValue())) results.pollFirstEntry();
        results.putLast(key, new Result(clock.getAsLong(), failure));
        return Objects.requireNonNullElse(lookups.remove(key), Set.of());
    }
}

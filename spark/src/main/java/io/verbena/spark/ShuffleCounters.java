package io.verbena.spark;

import static java.util.Map.entry;

import io.verbena.base.Counters;
import io.verbena.messaging.BlockingEndpoint;
import java.util.Map;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;

/** The counters of a {@link ShuffleEndpoint}. Each counter becomes one of Spark's metrics. Thread-safe. */
final class ShuffleCounters {
    final LongAdder blocksFetched = new LongAdder();
    final LongAdder blocksDiverted = new LongAdder();
    final LongAdder bytesFetched = new LongAdder();
    final LongAdder bytesServed = new LongAdder();
    final LongAdder bytesOnHeap = new LongAdder();
    final LongAdder requestsSent = new LongAdder();
    final LongAdder fetchesActive = new LongAdder();

    private final LongAccumulator peakBytes = new LongAccumulator(Math::max, 0);
    private final BlockingEndpoint endpoint;
    private final Counters pool;

    ShuffleCounters(BlockingEndpoint endpoint) {
        this.endpoint = endpoint;
        this.pool = endpoint.context().counters();
    }

    /** Samples the pool's mapped bytes, and returns the peak so far. Call it whenever the pool may have grown. */
    long updatePeakPoolBytes() {
        peakBytes.accumulate(pool.get("pool.mapped_bytes"));
        return peakBytes.get();
    }

    private long bytesReceived() {
        return endpoint.peers().stream()
                .mapToLong(peer -> peer.counters().get("bytes.received"))
                .sum();
    }

    Counters asCounters() {
        return Counters.of(Map.<String, LongSupplier>ofEntries(
                entry("blocks.fetched", blocksFetched::sum),
                entry("blocks.diverted", blocksDiverted::sum),
                entry("bytes.fetched", bytesFetched::sum),
                entry("bytes.served", bytesServed::sum),
                entry("bytes.on_heap", bytesOnHeap::sum),
                entry("bytes.received", this::bytesReceived),
                entry("requests.sent", requestsSent::sum),
                entry("fetches.active", fetchesActive::sum),
                entry("pool.leased_bytes", () -> pool.get("pool.leased_bytes")),
                entry("pool.peak_bytes", this::updatePeakPoolBytes),
                entry("pool.shortages", () -> pool.get("pool.shortages"))));
    }
}

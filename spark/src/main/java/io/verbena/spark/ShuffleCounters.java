package io.verbena.spark;

import io.verbena.base.Counters;
import io.verbena.messaging.BlockingEndpoint;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.concurrent.atomic.LongAdder;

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
        return Counters.builder()
                .count("blocks.fetched", "Whole blocks that came over RDMA", blocksFetched::sum)
                .count("blocks.diverted", "Blocks that were left to Spark's own path", blocksDiverted::sum)
                .count("bytes.fetched", "Bytes of the fetched blocks", bytesFetched::sum)
                .count("bytes.served", "Bytes of blocks that were sent", bytesServed::sum)
                .count("bytes.on_heap", "Bytes of replies that were copied to the heap", bytesOnHeap::sum)
                .level("bytes.received", "Bytes that the present connections have delivered", this::bytesReceived)
                .count("requests.sent", "Requests for blocks", requestsSent::sum)
                .level("fetches.active", "Spark's fetches that are under way", fetchesActive::sum)
                .level("pool.leased_bytes", pool.description("pool.leased_bytes"), () -> pool.get("pool.leased_bytes"))
                .level("pool.peak_bytes", "The most that the pool has mapped", this::updatePeakPoolBytes)
                .count("pool.shortages", pool.description("pool.shortages"), () -> pool.get("pool.shortages"))
                .build();
    }
}

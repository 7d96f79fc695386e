package io.verbena.spark;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.shuffle.BlockFetchingListener;

/** Records fetched blocks, and retains them as Spark's fetcher does until it is closed. */
final class FetchRecorder implements BlockFetchingListener, AutoCloseable {
    final Map<String, ManagedBuffer> blocks = new ConcurrentHashMap<>();
    final Map<String, Throwable> failures = new ConcurrentHashMap<>();
    private final Semaphore outcomes = new Semaphore(0);

    @Override
    public void onBlockFetchSuccess(String name, ManagedBuffer block) {
        if (blocks.put(name, block.retain()) != null) failures.put(name, new AssertionError("Delivered twice"));
        outcomes.release();
    }

    @Override
    public void onBlockFetchFailure(String name, Throwable failure) {
        failures.put(name, failure);
        outcomes.release();
    }

    FetchRecorder await(int count) throws InterruptedException {
        assertThat(outcomes.tryAcquire(count, 60, SECONDS))
                .as("an outcome for each block")
                .isTrue();
        return this;
    }

    @Override
    public void close() {
        blocks.values().forEach(ManagedBuffer::release);
        blocks.clear();
    }
}

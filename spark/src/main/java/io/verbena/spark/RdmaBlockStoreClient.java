package io.verbena.spark;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingPeer;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.network.shuffle.BlockStoreClient;
import org.apache.spark.network.shuffle.DownloadFileManager;
import org.apache.spark.network.shuffle.checksum.Cause;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Fetches other executors' blocks for one task. Blocks that RDMA fails to deliver are passed to Spark's own client, and
 * only that client declares a fetch failed. So a broken link or a long pause does not fail a stage, and a dead executor
 * is handled exactly as it is without the plug-in.
 */
final class RdmaBlockStoreClient extends BlockStoreClient {
    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);

    private static final long RETRY_NANOS = 100_000_000;

    private final ShuffleEndpoint shuffleEndpoint;
    private final BlockStoreClient fallback;
    private final BooleanSupplier isTaskRunning;

    RdmaBlockStoreClient(ShuffleEndpoint shuffleEndpoint, BlockStoreClient fallback, BooleanSupplier isTaskRunning) {
        this.shuffleEndpoint = shuffleEndpoint;
        this.fallback = fallback;
        this.isTaskRunning = isTaskRunning;
    }

    /** Starts the fetch on a virtual thread. Spark's in-flight limits bound how many fetches run at once. */
    @Override
    public void fetchBlocks(
            String host,
            int port,
            String executor,
            String[] names,
            BlockFetchingListener listener,
            @Nullable DownloadFileManager files) {
        var task = new FetchTask(host, port, executor, names, listener, files);
        shuffleEndpoint.counters.fetchesActive.increment();
        Thread.startVirtualThread(task);
    }

    @Override
    public Cause diagnoseCorruption(
            String host,
            int port,
            String executor,
            int shuffle,
            long map,
            int reduce,
            long checksum,
            String algorithm) {
        return fallback.diagnoseCorruption(host, port, executor, shuffle, map, reduce, checksum, algorithm);
    }

    /** The endpoint and the fallback client outlive this client, so there is nothing to close. */
    @Override
    public void close() {}

    /**
     * Fetches the blocks of one {@code fetchBlocks} call. While the Spark task runs, the listener must be called
     * exactly once for each block, because Spark waits for that call with no timeout.
     */
    private final class FetchTask implements Runnable {
        private final String host;
        private final int port;
        private final String executor;
        private final Queue<String> remaining;
        private final BlockFetchingListener listener;
        private final @Nullable DownloadFileManager files;

        FetchTask(
                String host,
                int port,
                String executor,
                String[] names,
                BlockFetchingListener listener,
                @Nullable DownloadFileManager files) {
            this.host = host;
            this.port = port;
            this.executor = executor;
            this.remaining = new ArrayDeque<>(List.of(names));
            this.listener = listener;
            this.files = files;
        }

        @Override
        public void run() {
            try {
                ExecutorConnections.ExecutorConnection connection = shuffleEndpoint.connections.to(executor);
                connection.peer().ifPresent(peer -> fetch(connection, peer));
                if (isUnfinished()) fetchByFallback();
            } catch (Throwable failure) {
                failRemaining(failure);
            } finally {
                shuffleEndpoint.counters.fetchesActive.decrement();
            }
        }

        /** Calling the listener allocates, and the heap may be exhausted, so this retries until the task ends. */
        private void failRemaining(Throwable failure) {
            while (isUnfinished()) {
                try {
                    listener.onBlockFetchFailure(remaining.element(), failure);
                    remaining.remove();
                } catch (OutOfMemoryError _) {
                    LockSupport.parkNanos(RETRY_NANOS);
                }
            }
        }

        private boolean isUnfinished() {
            return !remaining.isEmpty() && isTaskRunning.getAsBoolean();
        }

        private void fetch(ExecutorConnections.ExecutorConnection connection, BlockingPeer peer) {
            try (BlockAssembler assembler = files == null
                    ? new BlockAssembler.InMemory()
                    : new BlockAssembler.OnDisk(files, shuffleEndpoint.transport)) {
                while (isUnfinished()) {
                    List<ShuffleBlock> batch = remaining.stream()
                            .limit(ShuffleProtocol.MAX_BLOCKS)
                            .map(ShuffleBlock::named)
                            .toList();
                    new BlockBatchFetcher(shuffleEndpoint, peer, batch, assembler, this::deliver).run(isTaskRunning);
                }
            } catch (RdmaException | IllegalStateException | ProtocolException broken) {
                connection.abort(peer, String.valueOf(broken.getMessage()));
            } catch (IOException | RuntimeException failure) {
                LOG.warn(
                        "{} blocks of executor {} go by Spark's own path: {}",
                        remaining.size(),
                        executor,
                        failure.getMessage());
            }
        }

        private void deliver(ManagedBuffer block) {
            listener.onBlockFetchSuccess(remaining.element(), block);
            remaining.remove();
        }

        private void fetchByFallback() {
            shuffleEndpoint.counters.blocksDiverted.add(remaining.size());
            fallback.fetchBlocks(host, port, executor, remaining.toArray(String[]::new), listener, files);
        }
    }
}

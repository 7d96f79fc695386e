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
 * Where one task gets the blocks of other executors. What RDMA does not bring is diverted to Spark's own client, which
 * alone declares a fetch failed: so a broken link or a long pause costs no stage, and a dead executor fails just as it
 * does without the plug-in.
 */
final class Client extends BlockStoreClient {
    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);

    private static final long RETRY_NANOS = 100_000_000;

    private final Station station;
    private final BlockStoreClient sparksOwn;
    private final BooleanSupplier isTaskRunning;

    Client(Station station, BlockStoreClient sparksOwn, BooleanSupplier isTaskRunning) {
        this.station = station;
        this.sparksOwn = sparksOwn;
        this.isTaskRunning = isTaskRunning;
    }

    /** Returns at once. Spark's limits on what is in flight bound how many of these are under way. */
    @Override
    public void fetchBlocks(
            String host,
            int port,
            String executor,
            String[] names,
            BlockFetchingListener listener,
            @Nullable DownloadFileManager files) {
        var order = new Order(host, port, executor, names, listener, files);
        station.tally.fetchesActive.increment();
        Thread.startVirtualThread(order);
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
        return sparksOwn.diagnoseCorruption(host, port, executor, shuffle, map, reduce, checksum, algorithm);
    }

    /** It owns nothing. */
    @Override
    public void close() {}

    /** One call's blocks. While the task runs, the listener must hear of each exactly once: it waits for ever. */
    private final class Order implements Runnable {
        private final String host;
        private final int port;
        private final String executor;
        private final Queue<String> missing;
        private final BlockFetchingListener listener;
        private final @Nullable DownloadFileManager files;

        Order(
                String host,
                int port,
                String executor,
                String[] names,
                BlockFetchingListener listener,
                @Nullable DownloadFileManager files) {
            this.host = host;
            this.port = port;
            this.executor = executor;
            this.missing = new ArrayDeque<>(List.of(names));
            this.listener = listener;
            this.files = files;
        }

        @Override
        public void run() {
            try {
                Routes.Route route = station.routes.to(executor);
                route.peer().ifPresent(peer -> fetch(route, peer));
                if (isUnfinished()) divert();
            } catch (Throwable failure) {
                failRest(failure);
            } finally {
                station.tally.fetchesActive.decrement();
            }
        }

        /** Telling the listener needs memory too, which may be what has run out, so it is tried until the task ends. */
        private void failRest(Throwable failure) {
            while (isUnfinished()) {
                try {
                    listener.onBlockFetchFailure(missing.element(), failure);
                    missing.remove();
                } catch (OutOfMemoryError _) {
                    LockSupport.parkNanos(RETRY_NANOS);
                }
            }
        }

        private boolean isUnfinished() {
            return !missing.isEmpty() && isTaskRunning.getAsBoolean();
        }

        private void fetch(Routes.Route route, BlockingPeer peer) {
            try (Sink sink = files == null ? new Sink.InMemory() : new Sink.OnDisk(files, station.transport)) {
                while (isUnfinished()) {
                    List<Block> batch = missing.stream()
                            .limit(Wire.MAX_BLOCKS)
                            .map(Block::named)
                            .toList();
                    new Fetch(station, peer, batch, sink, this::deliver).run(isTaskRunning);
                }
            } catch (RdmaException | IllegalStateException | ProtocolException broken) {
                route.giveUp(peer, String.valueOf(broken.getMessage()));
            } catch (IOException | RuntimeException failure) {
                LOG.warn(
                        "{} blocks of executor {} go by Spark's own path: {}",
                        missing.size(),
                        executor,
                        failure.getMessage());
            }
        }

        private void deliver(ManagedBuffer block) {
            listener.onBlockFetchSuccess(missing.element(), block);
            missing.remove();
        }

        private void divert() {
            station.tally.blocksDiverted.add(missing.size());
            sparksOwn.fetchBlocks(host, port, executor, missing.toArray(String[]::new), listener, files);
        }
    }
}

package io.verbena.spark;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.transport.ConnectionState;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The connections to other executors, and the memory of those that RDMA does not reach. Thread-safe. */
final class Routes {
    static final int MAX_EXECUTORS = 16_384;

    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);
    private static final Duration FIRST_PAUSE = Duration.ofSeconds(1);
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(1);

    private final String self;
    private final BlockingEndpoint endpoint;
    private final Directory directory;
    private final AtomicInteger newestShuffle = new AtomicInteger(-1);

    /** In the order of use, so that those of dead executors drop out. */
    private final SequencedMap<String, Route> routes = new LinkedHashMap<>();

    Routes(String self, BlockingEndpoint endpoint, Directory directory) {
        this.self = self;
        this.endpoint = endpoint;
        this.directory = directory;
    }

    synchronized Route to(String executor) {
        Route route = routes.computeIfAbsent(executor, Route::new);
        routes.putLast(executor, route);
        if (routes.size() > MAX_EXECUTORS) routes.pollFirstEntry();
        return route;
    }

    /** Connects in the background while a shuffle is being written, so that its readers need not wait for that. */
    void prepareFor(int shuffle) {
        if (newestShuffle.getAndAccumulate(shuffle, Math::max) >= shuffle) return;
        Thread.startVirtualThread(() -> {
            try {
                for (String executor : directory.someExecutors()) {
                    if (!executor.equals(self)) Thread.startVirtualThread(to(executor)::peer);
                }
            } catch (IOException failure) {
                LOG.debug("The first fetches will have to connect", failure);
            }
        });
    }

    /** The way to one executor. */
    final class Route {
        private final String executor;
        private @Nullable BlockingPeer peer;
        private boolean isDown;
        private boolean isRedialling;
        private long pauseNanos;
        private long retryAtNanos;

        private Route(String executor) {
            this.executor = executor;
        }

        /**
         * Empty if the executor's blocks are to go by Spark's own path. Callers wait for a first attempt to connect.
         * Once one has failed, the later ones are made in the background.
         */
        synchronized Optional<BlockingPeer> peer() {
            if (!isDown && (peer == null || peer.state() != ConnectionState.CONNECTED)) {
                dial();
            } else if (isDown && !isRedialling && System.nanoTime() - retryAtNanos >= 0) {
                Thread.startVirtualThread(this::dial);
                isRedialling = true;
            }
            return Optional.ofNullable(peer);
        }

        private void dial() {
            try {
                onConnected(connect());
            } catch (IOException | RuntimeException failure) {
                onUnreachable(String.valueOf(failure.getMessage()));
            } catch (Error failure) {
                onUnreachable(failure.getClass().getName());
            } catch (InterruptedException _) {
                onUnreachable("connecting was interrupted");
                Thread.currentThread().interrupt();
            }
        }

        private BlockingPeer connect() throws IOException, InterruptedException {
            Directory.Entry entry = directory
                    .find(executor)
                    .orElseThrow(() -> new IOException("it has gone, or has no RDMA endpoint, for which see its log"));
            BlockingPeer answerer = endpoint.connect(entry.host(), entry.port());
            if (answerer.identity().equals(entry.identity())) return answerer;
            throw new IOException("it has gone, and another endpoint has its port");
        }

        private synchronized void onConnected(BlockingPeer connected) {
            LOG.info("Executor {}, path: {}", executor, connected.path());
            peer = connected;
            isDown = isRedialling = false;
        }

        private synchronized void onUnreachable(String reason) {
            boolean isNews = !isDown;
            pauseNanos = isDown ? Math.min(2 * pauseNanos, LONGEST_PAUSE.toNanos()) : FIRST_PAUSE.toNanos();
            retryAtNanos = System.nanoTime() + pauseNanos;
            peer = null;
            isDown = true;
            isRedialling = false;
            if (isNews) LOG.warn("The blocks of executor {} go by Spark's own path: {}", executor, reason);
        }

        /** Ends a connection that has let a fetch down, so that the other fetches on it wait no longer. */
        synchronized void giveUp(BlockingPeer failed, String reason) {
            try {
                if (failed.equals(peer)) onUnreachable(reason);
            } finally {
                failed.abort();
            }
        }
    }
}

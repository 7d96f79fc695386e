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

/** The connections to other executors, with a reconnect backoff for those that RDMA cannot reach. Thread-safe. */
final class ExecutorConnections {
    static final int MAX_EXECUTORS = 16_384;

    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);
    private static final Duration MIN_BACKOFF = Duration.ofSeconds(1);
    private static final Duration MAX_BACKOFF = Duration.ofMinutes(1);

    private final String localExecutor;
    private final BlockingEndpoint endpoint;
    private final ExecutorDirectory directory;
    private final AtomicInteger newestShuffle = new AtomicInteger(-1);

    /** Kept in order of last use, so that the entries of dead executors are evicted first. */
    private final SequencedMap<String, ExecutorConnection> connections = new LinkedHashMap<>();

    ExecutorConnections(String localExecutor, BlockingEndpoint endpoint, ExecutorDirectory directory) {
        this.localExecutor = localExecutor;
        this.endpoint = endpoint;
        this.directory = directory;
    }

    synchronized ExecutorConnection to(String executor) {
        ExecutorConnection connection = connections.computeIfAbsent(executor, ExecutorConnection::new);
        connections.putLast(executor, connection);
        if (connections.size() > MAX_EXECUTORS) connections.pollFirstEntry();
        return connection;
    }

    /** Connects in the background while a shuffle is being written, so that its readers need not wait to connect. */
    void preconnectFor(int shuffle) {
        if (newestShuffle.getAndAccumulate(shuffle, Math::max) >= shuffle) return;
        Thread.startVirtualThread(() -> {
            try {
                for (String executor : directory.listExecutors()) {
                    if (!executor.equals(localExecutor)) Thread.startVirtualThread(to(executor)::peer);
                }
            } catch (IOException failure) {
                LOG.debug("The first fetches will have to connect", failure);
            }
        });
    }

    /** The connection to one executor, and its backoff while the executor is unreachable. */
    final class ExecutorConnection {
        private final String executor;
        private @Nullable BlockingPeer peer;
        private boolean isDown;
        private boolean isReconnecting;
        private long backoffNanos;
        private long retryAtNanos;

        private ExecutorConnection(String executor) {
            this.executor = executor;
        }

        /**
         * Returns the connected peer, or empty if the executor's blocks must be fetched by Spark's own client. Callers
         * wait for the first attempt to connect. After a failure, later attempts run in the background.
         */
        synchronized Optional<BlockingPeer> peer() {
            if (!isDown && (peer == null || peer.state() != ConnectionState.CONNECTED)) {
                tryConnect();
            } else if (isDown && !isReconnecting && System.nanoTime() - retryAtNanos >= 0) {
                Thread.startVirtualThread(this::tryConnect);
                isReconnecting = true;
            }
            return Optional.ofNullable(peer);
        }

        private void tryConnect() {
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
            ExecutorDirectory.ExecutorAddress entry = directory
                    .find(executor)
                    .orElseThrow(() -> new IOException("it has gone, or has no RDMA endpoint, for which see its log"));
            BlockingPeer connected = endpoint.connect(entry.host(), entry.port());
            if (connected.identity().equals(entry.identity())) return connected;
            throw new IOException("it has gone, and another endpoint has its port");
        }

        private synchronized void onConnected(BlockingPeer connected) {
            LOG.info("Executor {}, path: {}", executor, connected.path());
            peer = connected;
            isDown = isReconnecting = false;
        }

        private synchronized void onUnreachable(String reason) {
            boolean wasUp = !isDown;
            backoffNanos = isDown ? Math.min(2 * backoffNanos, MAX_BACKOFF.toNanos()) : MIN_BACKOFF.toNanos();
            retryAtNanos = System.nanoTime() + backoffNanos;
            peer = null;
            isDown = true;
            isReconnecting = false;
            if (wasUp) LOG.warn("The blocks of executor {} go by Spark's own path: {}", executor, reason);
        }

        /** Aborts a connection on which a fetch has failed, so that the other fetches on it stop waiting. */
        synchronized void abort(BlockingPeer failed, String reason) {
            try {
                if (failed.equals(peer)) onUnreachable(reason);
            } finally {
                failed.abort();
            }
        }
    }
}

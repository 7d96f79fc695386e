package io.verbena.control;

import static io.verbena.control.CoordinatorMessage.CLAIM;
import static io.verbena.control.CoordinatorMessage.DISMISSED;
import static io.verbena.control.CoordinatorMessage.GRANTED;
import static io.verbena.control.CoordinatorMessage.HELD;
import static io.verbena.control.CoordinatorMessage.RECORD;
import static io.verbena.control.CoordinatorMessage.UNWATCH;
import static io.verbena.control.CoordinatorMessage.WATCH;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.control.CoordinatorMessage.RecordKey;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.AvailablePaths;
import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeContext;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.connection.OutboundHandshake;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.runtime.PromiseOwner;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A node's client of the {@link Coordinator}. On each new connection it claims the id and publishes its records again.
 */
final class CoordinatorClaim implements ControlPlane.Claim {
    private static final Duration RETRY = Duration.ofMillis(200);

    /**
     * After a restart of the coordinator, a node that found its id taken waits this long, so that the holder claims
     * first.
     */
    private static final Duration CONFLICT_RETRY_DELAY = Duration.ofSeconds(2);

    /** A holder that still has its id after this time is alive. */
    private static final long CONFLICT_NANOS = 2 * ControlPlane.CLAIM_LIFETIME.toNanos();

    private static final String LOOPBACK_HINT =
            " A coordinator that has no secret serves other hosts only if it is given an address to listen on.";

    private final ContextState contextState;
    private final BackgroundLoop background;
    private final HandshakeCredentials self;
    private final String host;
    private final int port;
    /** The ids among which the first grant may choose, or null if only {@link #node} will do. */
    private final CoordinatorMessage.@Nullable IdRange range;

    private final byte[] token;
    private final WatchedFolders watchedFolders;
    private final WatchedRecords watchedRecords;
    private final Map<RecordKey, byte[]> published = new LinkedHashMap<>();
    private final Promise<ControlPlane.Claim> granted;
    private final CompletableFuture<RdmaException> lost = new CompletableFuture<>();
    private final PromiseOwner promises;
    private final EventLoop.Timer retry;
    private final EventLoop.Timer deadline;
    private final ContextState.CloseHook closeHook;

    private volatile int node;
    private volatile @Nullable InetAddress localAddress;
    private @Nullable OutboundHandshake dialer;
    private @Nullable CoordinatorMessageLink connection;
    private RdmaException.Kind problemKind = RdmaException.Kind.TIMED_OUT;
    private String problem = "";
    private Duration timeout = Duration.ZERO;
    private boolean hasBeenGranted;
    private boolean hasSeenConflict;
    private boolean isHeld;
    private long claimSentAt;

    /** When the present connection first heard that another node holds the id. */
    private OptionalLong conflictSince = OptionalLong.empty();

    CoordinatorClaim(Context context, String host, int port, int node, CoordinatorMessage.@Nullable IdRange range) {
        this.contextState = InternalAccess.contextState(context);
        this.background = new BackgroundLoop(contextState.platform, "claim");
        this.self = new HandshakeCredentials(
                HandshakeCredentials.Service.COORDINATOR, contextState.platform, context.options());
        this.host = host;
        this.port = port;
        this.node = node;
        this.range = range;
        this.watchedFolders = new WatchedFolders(background.loop);
        this.token = self.identity.toString().getBytes(UTF_8);
        this.watchedRecords = new WatchedRecords(background, key -> send(UNWATCH, key, new byte[0]));
        this.promises = background.newPromiseOwner();
        this.granted = promises.newPromise();
        this.retry = background.loop.newTimer(this::tryAgain);
        this.deadline = background.loop.newTimer(this::giveUp);
        this.closeHook = contextState.adopt(this::close);
    }

    CompletableFuture<ControlPlane.Claim> begin(Duration limit) {
        timeout = limit;
        deadline.start(limit);
        retry.start(0);
        CompletableFuture<ControlPlane.Claim> future = granted.future();
        background.onFailure(this::onBroken);
        background.start();
        var _ = future.whenComplete((_, failure) -> {
            if (failure != null) close();
        });
        return future;
    }

    private void tryAgain() {
        if (connection != null) {
            claimSentAt = background.loop.now();
            connection.send(
                    CLAIM,
                    range == null || hasBeenGranted
                            ? CoordinatorMessage.of(CLAIM, node, token)
                            : CoordinatorMessage.claimAny(node, range, token));
            return;
        }
        try {
            TcpTarget target = TcpTarget.resolve(contextState.platform, host, port);
            var handshakes =
                    new HandshakeContext(background.loop, self, AvailablePaths.TCP_ONLY, ControlPlane.CLAIM_LIFETIME);
            dialer = new OutboundHandshake(handshakes, new ConnectionListener(), handshakes.connectTimeout);
            dialer.dial(target);
        } catch (RdmaException unknownHost) {
            reconnectLater(unknownHost.getMessage());
        }
    }

    private void reconnectLater(String reason) {
        connection = null;
        isHeld = false;
        watchedRecords.clear();
        watchedFolders.onDisconnected();
        // After a long outage the living nodes' connections may take longer to come back than the coordinator waits.
        hasSeenConflict |= range != null && !hasBeenGranted;
        conflictSince = OptionalLong.empty();
        problemKind = RdmaException.Kind.TIMED_OUT;
        problem = reason;
        retry.start(RETRY);
    }

    private void giveUp() {
        if (problem.isEmpty() && connection == null)
            problem = "Check the address, that the coordinator runs, and that its TCP port is open.";
        String cause = problemKind == RdmaException.Kind.REFUSED
                ? problem
                : "The coordinator at %s port %d gave no claim within %s. %s"
                        .formatted(host, port, OptionChecks.time(timeout), problem);
        end(new RdmaException(problemKind, cause.strip()), false);
    }

    /** A record or a wait may have been lost with the task that failed, so the claim cannot go on. */
    private void onBroken(Throwable failure) {
        String message = "The claim of node %d has broken (%s). Join again.".formatted(node, failure);
        end(new RdmaException(RdmaException.Kind.FAILED, message, failure), true);
    }

    private final class ConnectionListener implements ConnectionOwner, CoordinatorMessageLink.Listener {
        @Override
        public void onEstablished(EstablishedConnection established) {
            Sockets.Channel channel = Objects.requireNonNull(established.socket());
            localAddress = channel.localAddress();
            connection = new CoordinatorMessageLink(background.loop, channel, this);
            if (hasSeenConflict) retry.start(CONFLICT_RETRY_DELAY);
            else tryAgain();
        }

        @Override
        public void onFailed(RdmaException failure) {
            if (failure.kind() == RdmaException.Kind.REFUSED && !hasBeenGranted) end(failure, false);
            else reconnectLater(failure.getMessage() + (hasBeenGranted ? "" : LOOPBACK_HINT));
        }

        @Override
        public void onMessage(CoordinatorMessage message) {
            switch (message.kind()) {
                case GRANTED -> onGranted((int) message.node());
                case CoordinatorMessage.ALL_HELD -> onAllHeld();
                case HELD -> onHeldBy(message.text());
                case RECORD -> {
                    watchedRecords.onRecord(message.key(), message.bytes());
                    watchedFolders.onRecord(message.key(), message.bytes());
                }
                case DISMISSED ->
                    end(
                            new RdmaException(
                                    RdmaException.Kind.REFUSED,
                                    "The coordinator has dismissed node %d. %s".formatted(node, message.text())),
                            true);
                default -> {}
            }
        }

        @Override
        public void onEnded(String reason) {
            reconnectLater("It was lost: " + reason + ".");
        }
    }

    private void onAllHeld() {
        if (range == null || hasBeenGranted) return;
        String message = "All %d ids from %d on are held by living nodes.".formatted(range.count(), range.first());
        end(new RdmaException(RdmaException.Kind.EXHAUSTED, message), false);
    }

    private void onGranted(int id) {
        if (range != null && !hasBeenGranted) node = id;
        hasSeenConflict = false;
        isHeld = true;
        List.of(retry, deadline).forEach(EventLoop.Timer::stop);
        published.forEach((key, record) -> send(RECORD, key, record));
        watchedRecords.watched().forEach(key -> send(WATCH, key, new byte[0]));
        watchedFolders.watched().forEach(folder -> send(WATCH, folder, new byte[0]));
        watchedFolders.onConnected();
        granted.succeed(this);
        hasBeenGranted = true;
    }

    private void onHeldBy(String holder) {
        problemKind = RdmaException.Kind.REFUSED;
        String remedy = range == null
                ? "Give each node an id of its own, or stop that one."
                : "Close this node, and join again.";
        problem = "The id %d is held by a living node at %s. %s".formatted(node, holder, remedy);
        if (hasBeenGranted) {
            end(new RdmaException(problemKind, problem), true);
            return;
        }
        hasSeenConflict = true;
        if (conflictSince.isEmpty()) conflictSince = OptionalLong.of(background.loop.now());
        // An answer may have been held up on its way, so it proves only that the id was held when the claim left.
        if (claimSentAt - conflictSince.getAsLong() >= CONFLICT_NANOS) giveUp();
        else retry.start(RETRY);
    }

    private void send(int kind, RecordKey key, byte[] bytes) {
        if (connection != null && isHeld)
            connection.send(List.of(kind == RECORD, key), CoordinatorMessage.of(kind, key, bytes));
    }

    @Override
    public void publish(String name, byte[] record) {
        ControlPlane.checkRecord(name, record.length);
        var key = new RecordKey(node, name);
        byte[] copy = record.clone();
        background.execute(() -> {
            published.put(key, copy);
            send(RECORD, key, copy);
        });
    }

    @Override
    public void withdraw(String name) {
        var key = new RecordKey(node, name);
        background.execute(() -> {
            if (published.remove(key) != null) send(RECORD, key, new byte[0]);
        });
    }

    @Override
    public CompletableFuture<Optional<byte[]>> await(int owner, String name, byte[] known, Duration limit) {
        ControlPlane.checkRecord(name, 1);
        var key = new RecordKey(owner, name);
        byte[] copy = known.clone();
        Promise<Optional<byte[]>> result = promises.newPromise();
        background.execute(() -> {
            if (!watchedRecords.watched().contains(key)) send(WATCH, key, new byte[0]);
            watchedRecords.await(key, copy, limit, result);
        });
        return result.future();
    }

    @Override
    public int node() {
        return node;
    }

    @Override
    public boolean canWatch() {
        return true;
    }

    @Override
    public void watch(String folder, ControlPlane.RecordListener listener) {
        ControlPlane.checkFolder(folder);
        RecordKey key = RecordKey.ofFolder(folder);
        background.execute(() -> {
            watchedFolders.add(key, listener);
            send(WATCH, key, new byte[0]);
        });
    }

    @Override
    public CompletableFuture<RdmaException> lost() {
        return lost.copy();
    }

    @Override
    public Optional<InetAddress> localAddress() {
        return Optional.ofNullable(localAddress);
    }

    @Override
    public void close() {
        background.stop(() -> release(new RdmaException(RdmaException.Kind.DISCONNECTED, "This claim is closed.")));
        closeHook.leave();
    }

    /** Runs on the background loop, and stops it last, so that the loop can try again if this runs out of memory. */
    private void end(RdmaException cause, boolean isLoss) {
        release(cause);
        if (isLoss) contextState.platform.runCallback(() -> lost.complete(cause));
        background.stop(() -> {});
        closeHook.leave();
    }

    private void release(RdmaException cause) {
        List.of(retry, deadline).forEach(EventLoop.Timer::stop);
        if (dialer != null) dialer.cancel();
        if (connection != null) connection.close();
        promises.failAll(cause);
    }
}

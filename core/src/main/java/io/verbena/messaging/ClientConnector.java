package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.ConnectionState;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a {@link RequestClient} connected. It dials only when asked, and backs off while its connections fail or bring no
 * answer. Callers hold the driver's lock.
 */
final class ClientConnector {
    private static final long FIRST_BACK_OFF_NANOS = MILLISECONDS.toNanos(10);

    /** The limit is low, because it is how long callers may still wait once their server is back. */
    private static final long MAX_BACK_OFF_NANOS = MILLISECONDS.toNanos(250);

    /** Hears the outcome of each dial. */
    interface Listener {
        void onConnected();

        void onDialFailed(RdmaException cause);
    }

    private final BlockingEndpoint endpoint;
    private final BlockingDriver driver;
    private final Platform platform;
    private final String host;
    private final int port;
    private final Listener listener;
    private final EventLoop.Timer backOff;

    /** A connection to a server that is shutting down stays open for its replies, beside the current one. */
    private final List<BlockingPeer> peers = new ArrayList<>();

    private @Nullable BlockingPeer current;
    private @Nullable Promise<BlockingPeer> connecting;
    private boolean isDialing;
    private boolean isClosed;
    private long backOffNanos;
    private long nextDialAt;

    ClientConnector(BlockingEndpoint endpoint, String host, int port, Listener listener) {
        this.endpoint = endpoint;
        this.driver = endpoint.driver;
        this.platform = endpoint.endpoint.shared.contextState.platform;
        this.host = Objects.requireNonNull(host);
        this.port = OptionChecks.check("A port", port, 1, 0xFFFF);
        this.listener = listener;
        this.backOff = endpoint.endpoint.shared.loop.newTimer(this::startLookUp);
    }

    /** Returns the connection for new requests, or null if there is none. */
    @Nullable
    BlockingPeer peer() {
        return current != null && current.state() == ConnectionState.CONNECTED ? current : null;
    }

    void onAnswered() {
        backOffNanos = 0;
    }

    void onShuttingDown(BlockingPeer peer) {
        if (peer.equals(current)) current = null;
    }

    /** Begins to connect, unless that is under way. */
    void dial() {
        if (isDialing) return;
        isDialing = true;
        backOff.start(backOffNanos == 0 ? 0 : nextDialAt - platform.nanoTime());
    }

    /** The name is looked up for each dial, because the server may have moved. That blocks, so it has its own thread. */
    private void startLookUp() {
        Thread.ofPlatform().daemon().name("verbena-lookup").start(() -> {
            try {
                TcpTarget target = TcpTarget.resolve(platform, host, port);
                driver.run(() -> connect(target));
            } catch (RdmaException unknownHost) {
                driver.run(() -> onDialEnded(null, unknownHost));
            }
        });
    }

    private void connect(TcpTarget target) {
        if (isClosed) return;
        if (endpoint.endpoint.pollGuard.isClosing() || driver.hasEnded()) {
            onDialEnded(null, PollGuard.closed());
            return;
        }
        Promise<BlockingPeer> dial = endpoint.dial(target, true);
        connecting = dial;
        dial.whenDone(() -> onDialEnded(dial.result(), dial.failure()));
    }

    private void onDialEnded(@Nullable BlockingPeer peer, @Nullable RuntimeException failure) {
        connecting = null;
        isDialing = false;
        if (isClosed) return;
        backOffNanos = Math.clamp(2 * backOffNanos, FIRST_BACK_OFF_NANOS, MAX_BACK_OFF_NANOS);
        // The delays vary, so that the clients of a server that has failed do not all come back at one moment.
        nextDialAt = platform.nanoTime() + platform.random().nextLong(backOffNanos / 2, backOffNanos);
        if (peer == null) {
            listener.onDialFailed((RdmaException) Objects.requireNonNull(failure));
            return;
        }
        peers.removeIf(old -> old.state().hasEnded());
        peers.add(peer);
        current = peer;
        listener.onConnected();
    }

    /** Stops dialing, and returns the connections for the caller to close without the lock. */
    List<BlockingPeer> close() {
        isClosed = true;
        current = null;
        backOff.stop();
        if (connecting != null) connecting.abandon();
        return List.copyOf(peers);
    }

    @Override
    public String toString() {
        return new TcpTarget(host, List.of(), port).toString();
    }
}

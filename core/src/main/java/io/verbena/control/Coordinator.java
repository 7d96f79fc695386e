package io.verbena.control;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.AvailablePaths;
import io.verbena.internal.connection.HandshakeAcceptor;
import io.verbena.internal.connection.HandshakeContext;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The embedded control plane, for one deployment. One of the nodes hosts it, or {@code verbena coordinator} does. It
 * persists nothing: after it restarts, the nodes send their claims and records again. Thread-safe.
 */
public final class Coordinator implements AutoCloseable {
    private final ContextState.@Nullable CloseHook closeHook;
    private final Platform platform;
    private final BackgroundLoop background;
    private final RecordRegistry registry;
    private final HandshakeAcceptor acceptor;

    private Coordinator(
            Platform platform, @Nullable ContextState contextState, ContextOptions options, InetSocketAddress address) {
        this.platform = platform;
        this.background = new BackgroundLoop(platform, "coordinator");
        var self = new HandshakeCredentials(HandshakeCredentials.Service.COORDINATOR, platform, options);
        var handshakes = new HandshakeContext(background.loop, self, AvailablePaths.TCP_ONLY, options.connectTimeout());
        this.registry = new RecordRegistry(handshakes);
        this.acceptor = new HandshakeAcceptor(handshakes, address, _ -> registry);
        this.closeHook = contextState == null ? null : contextState.adopt(this::close);
        background.onFailure(_ -> restart());
        background.start();
    }

    /**
     * A failed task may have left any state half changed. The nodes see a restart, and send their claims and records
     * again.
     */
    private void restart() {
        registry.close();
        acceptor.resume();
    }

    /**
     * Serves on all of this host's addresses if the context has a secret. Without one it serves on loopback only,
     * because whoever joins can read and write every region: name an address to serve other hosts. A simulation's
     * hosts all reach it. Port 0 takes a free one.
     */
    public static Coordinator listen(Context context, int port) {
        boolean isOpen = context.options().secret().isPresent()
                || !InternalAccess.contextState(context).platform.hasThreads();
        return listen(context, new InetSocketAddress(isOpen ? null : InetAddress.getLoopbackAddress(), port));
    }

    /**
     * Without a secret, whoever reaches the address may join. Throws {@link RdmaException} if it cannot listen there.
     */
    public static Coordinator listen(Context context, InetSocketAddress address) {
        ContextState contextState = InternalAccess.contextState(context);
        contextState.checkOpen();
        return new Coordinator(contextState.platform, contextState, context.options(), address);
    }

    /**
     * Listens in a process that is not a node, and so needs no device. Only the secret and the connect timeout apply.
     */
    public static Coordinator listen(ContextOptions options, InetSocketAddress address) {
        Platform platform = Platform.real();
        try {
            return new Coordinator(platform, null, options, address);
        } catch (RuntimeException failure) {
            platform.sockets().close();
            throw failure;
        }
    }

    /**
     * Returns the control plane of the coordinator at that address, which may start later. Claims end with the context.
     */
    public static ControlPlane at(Context context, String host, int port) {
        OptionChecks.check("A coordinator's port", port, 1, 0xFFFF);
        return new ControlPlane() {
            @Override
            public CompletableFuture<Claim> claim(int node, Duration timeout) {
                return new CoordinatorClaim(context, host, port, node, null).begin(timeout);
            }

            @Override
            public CompletableFuture<Claim> claimAny(int first, int count, Duration timeout) {
                var range = new CoordinatorMessage.IdRange(first, count);
                // A random start makes it unlikely to take the id of a node that has only just lost its connection.
                int start = first
                        + InternalAccess.contextState(context).platform.random().nextInt(count);
                return new CoordinatorClaim(context, host, port, start, range).begin(timeout);
            }
        };
    }

    public InetSocketAddress address() {
        return acceptor.address();
    }

    /** {@code claims.held}, {@code bytes.held}, {@code connections.dropped} and {@code handshakes.turned_away}. */
    public Counters counters() {
        return registry.counters();
    }

    /** Stops serving. Lanes that are connected keep working. */
    @Override
    public void close() {
        background.stop(() -> {
            acceptor.close();
            registry.close();
            if (closeHook == null) platform.sockets().close();
        });
        if (closeHook != null) closeHook.leave();
    }
}

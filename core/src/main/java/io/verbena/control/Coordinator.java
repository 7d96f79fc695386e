package io.verbena.control;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.HandshakeAcceptor;
import io.verbena.internal.connection.LocalIdentity;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * The embedded control plane, for one deployment. One of the nodes hosts it, or {@code verbena coordinator} does. It
 * stores nothing: when it comes back after a death, the nodes give it their claims and records again. Thread-safe.
 */
public final class Coordinator implements AutoCloseable {
    private final ContextState.@Nullable Child child;
    private final Platform platform;
    private final BackgroundLoop background;
    private final RecordRegistry registry;
    private final HandshakeAcceptor acceptor;

    private Coordinator(
            Platform platform, @Nullable ContextState contextState, ContextOptions options, InetSocketAddress address) {
        this.platform = platform;
        this.background = new BackgroundLoop(platform, "coordinator");
        this.registry = new RecordRegistry(background.loop);
        var self = new LocalIdentity(LocalIdentity.Service.COORDINATOR, platform, options);
        this.acceptor = new HandshakeAcceptor(background.loop, self, address, options.connectTimeout(), registry);
        this.child = contextState == null ? null : contextState.adopt(this::close);
        background.onFailure(_ -> restart());
        background.start();
    }

    /** A failure may have left anything half done. The nodes take this for a death, and give all that they have again. */
    private void restart() {
        registry.close();
        acceptor.resumeAccepting();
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

    /** Without a secret, whoever reaches the address may join. Throws {@link RdmaException} if it cannot listen there. */
    public static Coordinator listen(Context context, InetSocketAddress address) {
        ContextState contextState = InternalAccess.contextState(context);
        contextState.checkOpen();
        return new Coordinator(contextState.platform, contextState, context.options(), address);
    }

    /** For a process that is no node, and so needs no device. Of the options, the secret and the connect timeout count. */
    public static Coordinator listen(ContextOptions options, InetSocketAddress address) {
        Platform platform = Platform.real();
        try {
            return new Coordinator(platform, null, options, address);
        } catch (RuntimeException failure) {
            platform.sockets().close();
            throw failure;
        }
    }

    /** The control plane that a coordinator serves there, now or later. Its claims end with the context. */
    public static ControlPlane at(Context context, String host, int port) {
        OptionChecks.check("A coordinator's port", port, 1, 0xFFFF);
        return (node, timeout) -> new CoordinatorClaim(context, host, port, node).begin(timeout);
    }

    /** Where it listens. */
    public InetSocketAddress address() {
        return acceptor.address();
    }

    /** {@code claims.held}, {@code bytes.held}, {@code connections.dropped} and {@code handshakes.turned_away}. */
    public Counters counters() {
        return registry.counters();
    }

    /** Data goes on flowing between the nodes. */
    @Override
    public void close() {
        background.stop(() -> {
            acceptor.close();
            registry.close();
            if (child == null) platform.sockets().close();
        });
        if (child != null) child.leave();
    }
}

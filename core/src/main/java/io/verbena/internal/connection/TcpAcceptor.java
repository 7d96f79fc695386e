package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A TCP listener that accepts only while its table of handshakes has room. Further callers wait in the system's backlog. */
public final class TcpAcceptor {
    private static final long RETRY_NANOS = MILLISECONDS.toNanos(10);

    /** It is small, so that a listener that cannot keep up finishes the handshakes that it has begun. */
    private static final int ACCEPTS_PER_TICK = 16;

    public final HandshakeBacklog handshakes;

    private final Consumer<Sockets.Channel> onAccepted;

    /** The first has the user's address. A second has the same port on the network for data, if the first does not. */
    private final List<Sockets.Listener> listeners = new ArrayList<>();

    private final EventLoop.Timer retry;
    private final Runnable signal;
    private boolean isPaused;
    private boolean isClosed;

    /** @param onAccepted begins a handshake, which it adds to {@link #handshakes} */
    public TcpAcceptor(HandshakeContext context, InetSocketAddress address, Consumer<Sockets.Channel> onAccepted) {
        this.handshakes = new HandshakeBacklog(context);
        this.onAccepted = onAccepted;
        this.retry = context.loop.newTimer(this::acceptWaiting);
        this.signal = context.loop.newSignal(this::acceptWaiting);
        try {
            if (address.isUnresolved()) throw new UnknownHostException("the host is unknown");
            listeners.add(context.self.platform.sockets().listen(address, signal));
        } catch (IOException failure) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot listen on %s port %d (%s). Use a free port on one of this host's addresses."
                            .formatted(address.getHostString(), address.getPort(), failure.getMessage()),
                    failure);
        }
        listenOnNetwork(context, address.getAddress());
        signal.run();
    }

    private void listenOnNetwork(HandshakeContext context, InetAddress bound) {
        InetAddress wanted = context.paths.networkAddress();
        if (wanted == null || bound.equals(wanted) || bound.isAnyLocalAddress() || bound.isLoopbackAddress()) return;
        var address = new InetSocketAddress(wanted, address().getPort());
        try {
            listeners.add(context.self.platform.sockets().listen(address, signal));
        } catch (IOException failure) {
            System.getLogger(TcpAcceptor.class.getName())
                    .log(Level.WARNING, "Cannot listen on " + address + ", so TCP stays off that network", failure);
        }
    }

    private Sockets.@Nullable Channel accept() throws IOException {
        // A caller on the second has been accepted on the first before, and so goes ahead of new callers.
        Sockets.Channel socket = listeners.getLast().accept();
        return socket != null || listeners.size() == 1
                ? socket
                : listeners.getFirst().accept();
    }

    public InetSocketAddress address() {
        return listeners.getFirst().address();
    }

    public void pause() {
        isPaused = true;
    }

    public void resume() {
        if (isPaused) signal.run();
        isPaused = false;
    }

    private void acceptWaiting() {
        try {
            for (int accepted = 0; !isClosed && !isPaused && handshakes.makeRoom(); accepted++) {
                if (accepted == ACCEPTS_PER_TICK) {
                    signal.run();
                    return;
                }
                Sockets.Channel socket = accept();
                if (socket == null) return;
                onAccepted.accept(socket);
            }
        } catch (IOException failure) {
            System.getLogger(TcpAcceptor.class.getName()).log(Level.DEBUG, "Cannot accept; trying again", failure);
        }
        if (!isClosed && !isPaused) retry.start(RETRY_NANOS);
    }

    public void close() {
        if (isClosed) return;
        isClosed = true;
        retry.stop();
        listeners.forEach(Sockets.Listener::close);
    }
}

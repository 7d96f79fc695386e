package io.verbena.stream;

import io.verbena.internal.connection.TcpAcceptor;
import io.verbena.internal.runtime.Sockets;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** A port that takes Verbena, brpc and plain TCP clients. Its handler hears of a client once the handshake is over. */
public final class StreamListener implements AutoCloseable {
    private final StreamEndpointState shared;
    private final StreamHandler handler;
    private final TcpAcceptor acceptor;
    private final Runnable withdraw;

    /** The clients of which the handler has not heard yet. */
    private final Set<Client> pending = new LinkedHashSet<>();

    private final Consumer<StreamListener> onClosed;

    StreamListener(
            StreamEndpointState shared,
            InetSocketAddress address,
            StreamHandler handler,
            Consumer<StreamListener> onClosed) {
        this.shared = shared;
        this.handler = handler;
        this.onClosed = onClosed;
        this.acceptor = new TcpAcceptor(shared.handshakes, address, socket -> new Client().begin(socket));
        this.withdraw = shared.advertiser.advertise(acceptor.address());
    }

    public InetSocketAddress address() {
        return acceptor.address();
    }

    /** Until {@link #resume}, new clients wait in the system's backlog. Handshakes that have begun go on. */
    public void pause() {
        acceptor.pause();
    }

    public void resume() {
        acceptor.resume();
    }

    /**
     * Stops listening, and turns away the clients that are in their handshakes. Connected streams go on. A client that
     * had sent all its bytes may count them as delivered, so the handler still gets such a stream, in the next poll.
     */
    @Override
    public void close() {
        withdraw.run();
        acceptor.close();
        List.copyOf(pending).forEach(Client::turnAway);
        onClosed.accept(this);
    }

    private final class Client implements StreamHandler {
        private final StreamSocket socket = new StreamSocket(shared, this);
        private boolean hasArrivedWhole;

        void begin(Sockets.Channel tcp) {
            pending.add(this);
            ProtocolDetector.begin(
                    socket.beginHandshake(shared.contextOptions.connectTimeout()), tcp, acceptor.handshakes);
        }

        void turnAway() {
            pending.remove(this);
            hasArrivedWhole = socket.resetUnaccepted();
            // A blocking listener must know at once what is left to accept. A user's handler runs only in a poll.
            if (hasArrivedWhole && !shared.hasUserHandlers) onConnected(socket);
        }

        @Override
        public void onConnected(StreamSocket connected) {
            if (!pending.contains(this) && !hasArrivedWhole) return;
            if (hasArrivedWhole && !socket.isOpen()) {
                shared.deliveryFailures.add(
                        StreamErrors.neverAccepted(socket.remoteAddress().orElseThrow()));
                return;
            }
            pending.remove(this);
            socket.setHandler(handler);
            handler.onConnected(socket);
        }

        @Override
        public void onReadable(StreamSocket unconnected) {}

        @Override
        public void onDisconnected(StreamSocket unconnected) {
            pending.remove(this);
            shared.turnedAway++;
            socket.failure()
                    .ifPresent(failure -> System.getLogger(StreamListener.class.getName())
                            .log(Level.DEBUG, "Turned a client away: {0}", failure.getMessage()));
        }
    }
}

package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.connection.DiscoveryResponder;
import io.verbena.internal.connection.ListenerKind;
import io.verbena.internal.connection.StreamPortRequest;
import io.verbena.internal.linux.AbstractName;
import io.verbena.internal.linux.Epoll;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.linux.UnixSocket;
import io.verbena.internal.util.Threads;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Advertises the program's listeners, and takes the requests of this host's clients on a Unix socket for each. Thread-safe. */
final class UpgradeListeners {
    /** A listener stays advertised this long after it has closed, for the clients that it has just accepted. */
    private static final long LINGER_MILLIS = 1000;

    /** Another process may hold the name for as long, or for good if the two share the port. */
    private static final int MAX_ADVERTISING_TRIES = 8;

    private final SocketUpgrader upgrader;
    private final Epoll epoll = new Epoll();
    private final Map<InetSocketAddress, Listener> byAddress = new HashMap<>();
    private final Map<Integer, Listener> byDescriptor = new HashMap<>();
    private final Thread thread;
    private @Nullable DiscoveryResponder responder;
    private boolean isClosed;

    UpgradeListeners(SocketUpgrader upgrader) {
        this.upgrader = upgrader;
        this.thread = BackgroundThreads.startLoop("listener", this::acceptReady);
    }

    /** Returns the action that tells of the listener's close. Run it once. */
    synchronized Runnable add(InetSocketAddress address) {
        Listener listener = byAddress.computeIfAbsent(address, Listener::new);
        listener.users++;
        listener.advertise(1);
        if (!address.getAddress().isLoopbackAddress()) upgrader.serverPool.execute(this::answerOtherHosts);
        return () -> {
            var _ = upgrader.serverPool.schedule(() -> release(listener), LINGER_MILLIS, MILLISECONDS);
        };
    }

    private void answerOtherHosts() {
        if (!upgrader.streams.hasDevice()) return;
        synchronized (this) {
            if (responder == null && !isClosed) responder = DiscoveryResponder.tryStart();
        }
    }

    private synchronized void release(Listener listener) {
        if (--listener.users > 0) return;
        byAddress.remove(listener.address);
        listener.withdraw();
    }

    private boolean acceptReady() {
        int count = epoll.await(Long.MAX_VALUE);
        synchronized (this) {
            for (int i = 0; i < count; i++) {
                Listener listener = byDescriptor.get(epoll.ready(i));
                if (listener != null) listener.accept();
            }
            return !isClosed;
        }
    }

    private void serve(UnixSocket client, InetAddress address) {
        var channel = new UnixUpgradeChannel(client, upgrader, false);
        upgrader.serve(channel, () -> {
            var wait = new PollingWait(UpgradeAttempt.MESSAGE_TIMEOUT_NANOS);
            ByteBuffer request;
            while ((request = channel.pollBytes()) == null) {
                if (!wait.pause()) throw new UpgradeFailure(TcpReason.BUSY);
            }
            if (request.remaining() == StreamPortRequest.BYTES) {
                StreamPortRequest.answer(client, upgrader.streams.portOn(address));
                return null;
            }
            if (!channel.isPeerSameUser()) throw new UpgradeFailure(TcpReason.OTHER_USER);
            if (!upgrader.options.allowsRings) throw new UpgradeFailure(TcpReason.NO_DEVICE);
            return UpgradeMessage.decode(request);
        });
    }

    void close() {
        synchronized (this) {
            isClosed = true;
            byAddress.values().forEach(Listener::withdraw);
            if (responder != null) responder.close();
        }
        epoll.wakeup();
        Threads.awaitEnd(thread);
        epoll.close();
    }

    /** The monitor of the outer object guards it. */
    private final class Listener {
        final InetSocketAddress address;
        int users;

        private @Nullable UnixSocket socket;
        private @Nullable AbstractName name;

        Listener(InetSocketAddress address) {
            this.address = address;
        }

        /** The socket comes first, so that a client that finds the name can connect. */
        void advertise(int tries) {
            if (name != null || users == 0 || isClosed) return;
            try {
                if (socket == null) listen();
                name = ListenerKind.SOCKETS.tryAdvertise(address);
            } catch (SystemCallException _) {
                // Meanwhile the listener's connections stay on TCP.
            }
            if (name != null || tries == MAX_ADVERTISING_TRIES) return;
            var _ = upgrader.serverPool.schedule(() -> advertiseAgain(tries + 1), LINGER_MILLIS / 4, MILLISECONDS);
        }

        private void advertiseAgain(int tries) {
            synchronized (UpgradeListeners.this) {
                advertise(tries);
            }
        }

        private void listen() {
            socket = UnixSocket.listen(ListenerKind.SOCKETS.nameOf(address));
            byDescriptor.put(socket.number(), this);
            epoll.add(socket.number(), Epoll.READABLE);
        }

        void accept() {
            UnixSocket client = Objects.requireNonNull(socket).accept();
            if (client != null) serve(client, address.getAddress());
        }

        void withdraw() {
            if (name != null) name.close();
            if (socket == null) return;
            byDescriptor.remove(socket.number());
            socket.close();
        }
    }
}

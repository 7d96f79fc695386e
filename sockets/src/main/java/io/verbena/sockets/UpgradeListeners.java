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
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Advertises the program's listeners, and takes the requests of this host's clients on a Unix socket for each. Thread-safe. */
final class UpgradeListeners {
    /**
     * A listener that closes gives its name up at once, for the next one on its port. For the clients that it has just accepted,
     * it stays reachable for a while under that name with this suffix.
     */
    static final String CLOSED_SUFFIX = "-closed";

    private static final long LINGER_MILLIS = 1000;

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

    /**
     * Returns the action that tells of the listener's close. Run it once.
     *
     * @throws SystemCallException if another process shares the port, and has its name
     */
    synchronized Runnable add(InetSocketAddress address) {
        Listener listener =
                byAddress.computeIfAbsent(address, _ -> new Listener(address, ListenerKind.SOCKETS.nameOf(address)));
        // The name comes after the socket, so that a client that finds the name can connect.
        if (listener.users++ == 0) listener.name = ListenerKind.SOCKETS.tryAdvertise(address);
        if (!address.getAddress().isLoopbackAddress()) upgrader.serverPool.execute(this::answerOtherHosts);
        return () -> release(listener);
    }

    private void answerOtherHosts() {
        if (!upgrader.streams.hasDevice()) return;
        synchronized (this) {
            if (responder == null && !isClosed) responder = DiscoveryResponder.tryStart();
        }
    }

    private synchronized void release(Listener listener) {
        if (--listener.users > 0 || isClosed) return;
        try {
            var lingering = new Listener(
                    listener.address,
                    ListenerKind.SOCKETS.nameOf(listener.address).concat(CLOSED_SUFFIX));
            var _ = upgrader.serverPool.schedule(() -> withdraw(lingering), LINGER_MILLIS, MILLISECONDS);
        } catch (SystemCallException _) {
            // An earlier listener on the port lingers too, so this one's last clients stay on TCP.
        }
        byAddress.remove(listener.address);
        withdraw(listener);
    }

    private synchronized void withdraw(Listener listener) {
        if (listener.name != null) listener.name.close();
        byDescriptor.remove(listener.socket.number());
        listener.socket.close();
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
            List.copyOf(byDescriptor.values()).forEach(this::withdraw);
            if (responder != null) responder.close();
        }
        epoll.wakeup();
        Threads.awaitEnd(thread);
        epoll.close();
    }

    /** A Unix socket, and the listeners that share it. The monitor of the outer object guards it. */
    private final class Listener {
        final InetSocketAddress address;
        final UnixSocket socket;
        int users;

        @Nullable
        AbstractName name;

        Listener(InetSocketAddress address, String socketName) {
            this.address = address;
            this.socket = UnixSocket.listen(socketName);
            byDescriptor.put(socket.number(), this);
            epoll.add(socket.number(), Epoll.READABLE);
        }

        void accept() {
            UnixSocket client = socket.accept();
            if (client != null) serve(client, address.getAddress());
        }
    }
}

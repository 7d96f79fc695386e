package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.DiscoveryQuery;
import io.verbena.internal.connection.ListenerKind;
import io.verbena.internal.connection.StreamPortRequest;
import io.verbena.provider.roce.UdpDevice;
import io.verbena.provider.shm.ShmDevice;
import io.verbena.provider.tcp.TcpDevice;
import io.verbena.stream.Acceptor;
import io.verbena.stream.Hello;
import io.verbena.stream.StreamSocket;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;
import java.net.StandardSocketOptions;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes the streams that upgrades on a NIC or on {@code udp} need, at both ends. It opens the devices on first use. Thread-safe. */
final class StreamConnector {
    private static final int QUESTIONS = 4;
    private static final Duration ANSWER_TIMEOUT = Duration.ofMillis(100);

    /** The server opens its devices before it answers for the first time. */
    private static final Duration LOCAL_ANSWER_TIMEOUT = Duration.ofSeconds(10);

    // A server that has no stream to offer is not asked again for each connection.
    private static final long REFUSAL_NANOS = SECONDS.toNanos(30);
    private static final long NO_ANSWER_NANOS = MILLISECONDS.toNanos(250);
    private static final int MAX_REFUSALS = 1024;

    private static final int MAX_HANDSHAKES = 256;

    private record Refusal(UpgradeFailure failure, long until) {}

    private final SocketUpgrader upgrader;
    private final SequencedMap<InetSocketAddress, Refusal> refusals = new LinkedHashMap<>();
    private final Map<InetAddress, ServerSocketChannel> listeners = new ConcurrentHashMap<>();

    private @Nullable Boolean hasDevice;
    private @Nullable StreamDriver driver;
    private boolean isClosed;

    /** The driver's lock guards this count. */
    private int handshakes;

    StreamConnector(SocketUpgrader upgrader) {
        this.upgrader = upgrader;
    }

    /** Returns whether this process has a device that is faster than TCP between hosts, or has been told to use one. */
    synchronized boolean hasDevice() {
        if (hasDevice == null) {
            List<String> named = upgrader.options.devices;
            Stream<String> candidates = named.isEmpty()
                    ? Device.names().stream().filter(name -> !name.equals(UdpDevice.NAME))
                    : named.stream();
            hasDevice = candidates.anyMatch(name -> !name.equals(ShmDevice.NAME) && !name.equals(TcpDevice.NAME));
        }
        return hasDevice;
    }

    synchronized boolean isInUse() {
        return driver != null;
    }

    private synchronized StreamDriver driver() throws IOException {
        if (isClosed) throw new IOException("the JVM is exiting");
        if (driver == null) driver = new StreamDriver(upgrader.options.contextOptions());
        return driver;
    }

    /** @param listenerName the server's Unix socket, or null if the server is on another host */
    UpgradeChannel connect(InetSocketAddress server, @Nullable String listenerName) throws UpgradeFailure {
        if (!hasDevice()) throw new UpgradeFailure(TcpReason.NO_DEVICE);
        synchronized (refusals) {
            Refusal recent = refusals.get(server);
            if (recent != null && recent.until - System.nanoTime() > 0) throw recent.failure;
        }
        try {
            int port =
                    listenerName != null ? StreamPortRequest.ask(listenerName, LOCAL_ANSWER_TIMEOUT) : askHost(server);
            if (port == DiscoveryQuery.NO_LISTENER) throw new UpgradeFailure(TcpReason.NO_AGENT, "or no RDMA device");
            return new StreamUpgradeChannel(connectStream(new InetSocketAddress(server.getAddress(), port)), true);
        } catch (UpgradeFailure | IOException | RdmaException thrown) {
            UpgradeFailure failure = UpgradeFailure.of(thrown);
            synchronized (refusals) {
                long nanos = failure.reason == TcpReason.NO_ANSWER ? NO_ANSWER_NANOS : REFUSAL_NANOS;
                refusals.putLast(server, new Refusal(failure, System.nanoTime() + nanos));
                if (refusals.size() > MAX_REFUSALS) refusals.pollFirstEntry();
            }
            throw failure;
        }
    }

    private static int askHost(InetSocketAddress server) throws UpgradeFailure, IOException {
        try (var query = new DiscoveryQuery(
                ListenerKind.SOCKETS, server, UUID.randomUUID().getLeastSignificantBits())) {
            for (int question = 0; question < QUESTIONS; question++) {
                query.send();
                for (var wait = new PollingWait(ANSWER_TIMEOUT.toNanos()); wait.pause(); ) {
                    int port = query.poll();
                    if (port != DiscoveryQuery.UNANSWERED) return port;
                }
            }
        } catch (PortUnreachableException _) {
            throw new UpgradeFailure(TcpReason.NO_ANSWER);
        }
        throw new UpgradeFailure(TcpReason.NO_ANSWER, DiscoveryQuery.SILENCE);
    }

    /** The handshake has its own deadline. */
    private StreamLink connectStream(InetSocketAddress target) throws UpgradeFailure, IOException {
        StreamDriver streams = driver();
        Duration timeout = streams.endpoint.context().options().connectTimeout();
        var handshake = new CompletableFuture<StreamLink>();
        var link = new StreamLink(streams, handshake::complete);
        streams.lock();
        try {
            link.setStream(streams.endpoint.connect(
                    () -> withoutDelay(upgrader.jdk.provider().openSocketChannel()),
                    target,
                    Hello.VERBENA,
                    timeout,
                    link.events));
        } finally {
            streams.unlock();
        }
        StreamSocket stream = handshake.completeOnTimeout(link, 2 * timeout.toNanos(), NANOSECONDS).join().stream();
        if (isOnRdma(stream)) return link;
        link.close(true);
        IOException failure = stream.failure().orElse(null);
        if (failure != null
                && failure.getCause() instanceof RdmaException cause
                && cause.kind() == RdmaException.Kind.REFUSED)
            throw new UpgradeFailure(TcpReason.SECRET, failure.getMessage());
        throw new UpgradeFailure(
                TcpReason.NO_DEVICE,
                failure != null ? failure.getMessage() : stream.path().orElse(null));
    }

    private static SocketChannel withoutDelay(SocketChannel socket) throws IOException {
        return socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    }

    private static boolean isOnRdma(StreamSocket stream) {
        return stream.isPeerVerbena() && !stream.path().orElseThrow().device().equals(TcpDevice.NAME);
    }

    /**
     * Returns the port that takes streams on a listener's address, or 0 if this process has no device. The devices are opened
     * only when the first client comes, so the answer is quick.
     */
    synchronized int portOn(InetAddress address) throws IOException {
        if (!hasDevice() || isClosed) return DiscoveryQuery.NO_LISTENER;
        ServerSocketChannel listener = listeners.get(address);
        if (listener == null) {
            ServerSocketChannel opened = upgrader.jdk.provider().openServerSocketChannel();
            try {
                listener = opened.bind(new InetSocketAddress(address, 0), MAX_HANDSHAKES);
            } catch (IOException failure) {
                opened.close();
                throw failure;
            }
            listeners.put(address, opened);
            upgrader.serverPool.execute(() -> startAccepting(address, opened));
        }
        return listener.socket().getLocalPort();
    }

    private void startAccepting(InetAddress address, ServerSocketChannel listener) {
        try {
            StreamDriver streams = driver();
            var acceptor = new AtomicReference<Acceptor>();
            Runnable acceptWaiting = () -> acceptWaiting(streams, Objects.requireNonNull(acceptor.get()));
            streams.lock();
            try {
                acceptor.set(streams.endpoint.watch(listener, acceptWaiting));
                acceptWaiting.run();
            } finally {
                streams.unlock();
            }
        } catch (IOException | RuntimeException | Error failure) {
            upgrader.log.warn("cannot take upgrades from other hosts: " + failure.getMessage());
            listeners.remove(address);
            closeQuietly(listener);
        }
    }

    private void acceptWaiting(StreamDriver streams, Acceptor acceptor) {
        try {
            for (SocketChannel client; (client = acceptor.accept()) != null; ) {
                if (handshakes == MAX_HANDSHAKES) {
                    client.close();
                    continue;
                }
                var link = new StreamLink(streams, this::onAccepted);
                link.setStream(streams.endpoint.accept(withoutDelay(client), link.events));
                handshakes++;
            }
        } catch (ClosedChannelException _) {
            // The JVM is exiting.
        } catch (IOException _) {
            // Descriptors have run out, and the acceptor reports no further client until it has been asked again.
            var _ = upgrader.serverPool.schedule(() -> acceptAgain(streams, acceptor), 1, SECONDS);
        }
    }

    private void acceptAgain(StreamDriver streams, Acceptor acceptor) {
        streams.lock();
        try {
            acceptWaiting(streams, acceptor);
        } finally {
            streams.unlock();
        }
    }

    private void onAccepted(StreamLink link) {
        handshakes--;
        if (!isOnRdma(link.stream())) {
            link.close(true);
            return;
        }
        var channel = new StreamUpgradeChannel(link, false);
        upgrader.serve(channel, () -> UpgradeAttempt.receive(channel, UpgradeMessage.Kind.CLAIM));
    }

    /** Delivers what the streams still hold, which unlike TCP's bytes would end with the process. */
    void close() {
        StreamDriver opened;
        synchronized (this) {
            isClosed = true;
            opened = driver;
        }
        listeners.values().forEach(StreamConnector::closeQuietly);
        int undelivered = opened == null ? 0 : opened.close();
        if (undelivered > 0)
            upgrader.log.warn(
                    "the peers of %d connections did not read the last bytes in time, and get a reset in their place"
                            .formatted(undelivered));
    }

    private static void closeQuietly(ServerSocketChannel listener) {
        try {
            listener.close();
        } catch (IOException _) {
            // The descriptor is gone all the same.
        }
    }
}

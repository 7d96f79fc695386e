package io.verbena.internal.connection;

import io.verbena.internal.util.IpRoutes;
import io.verbena.internal.util.ServiceLoop;
import io.verbena.internal.util.Threads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Answers other hosts' questions about this host's TCP listeners. All responders of a host share one UDP port, and the
 * system gives the questions to one of them, so each answers for every process.
 */
public final class DiscoveryResponder implements AutoCloseable {
    /** A listener that takes longer is asked again when the client repeats its question. */
    private static final Duration LISTENER_TIMEOUT = Duration.ofMillis(20);

    private final DatagramChannel socket;
    private final Thread thread;

    private DiscoveryResponder(DatagramChannel socket) {
        this.socket = socket;
        this.thread = Thread.ofPlatform()
                .daemon()
                .name("verbena-discovery")
                .inheritInheritableThreadLocals(false)
                .start(new ServiceLoop(
                        DiscoveryResponder.class,
                        "Answering a client has failed, and goes on.",
                        this::answerNext,
                        () -> {}));
    }

    /** Returns null, with a warning, if another program has the port or the process can start no thread. */
    public static @Nullable DiscoveryResponder tryStart() {
        try {
            return startOn(bind(new InetSocketAddress(DiscoveryMessage.UDP_PORT)));
        } catch (IOException failure) {
            System.getLogger(DiscoveryResponder.class.getName())
                    .log(
                            System.Logger.Level.WARNING,
                            "Cannot answer on UDP port %d (%s), so clients on other hosts may take this server for plain TCP. Check that no other program has that port, or have the clients use Hello.VERBENA."
                                    .formatted(DiscoveryMessage.UDP_PORT, failure.getMessage()));
            return null;
        }
    }

    private static DiscoveryResponder startOn(DatagramChannel socket) throws IOException {
        try {
            return new DiscoveryResponder(socket);
        } catch (OutOfMemoryError noThread) {
            // A socket that nobody reads would take the questions away from the host's other responders.
            socket.close();
            throw new IOException(noThread.getMessage(), noThread);
        }
    }

    private static DatagramChannel bind(InetSocketAddress address) throws IOException {
        DatagramChannel socket = DatagramChannel.open();
        try {
            return socket.setOption(StandardSocketOptions.SO_REUSEADDR, true).bind(address);
        } catch (IOException failure) {
            socket.close();
            throw failure;
        }
    }

    private boolean answerNext() {
        try {
            ByteBuffer datagram = ByteBuffer.allocate(DiscoveryMessage.BYTES);
            var client = (InetSocketAddress) socket.receive(datagram);
            DiscoveryMessage question = DiscoveryMessage.decode(datagram.flip());
            if (question != null && !question.isAnswer()) answer(question, client);
        } catch (IOException _) {
            // The client repeats its question.
        }
        return socket.isOpen();
    }

    private void answer(DiscoveryMessage question, InetSocketAddress client) throws IOException {
        InetAddress asked = question.server().getAddress();
        boolean isSourceOfRoute = asked.equals(IpRoutes.localAddressFor(client.getAddress()));
        // A question about any other address has come through NAT, and loopback is no business of other hosts.
        boolean isOwn =
                !asked.isLoopbackAddress() && (isSourceOfRoute || NetworkInterface.getByInetAddress(asked) != null);
        String name = isOwn ? question.kind().find(question.server()) : null;
        int port = DiscoveryMessage.NO_LISTENER;
        if (name != null && question.kind() == ListenerKind.STREAM)
            port = question.server().getPort();
        else if (name != null) port = StreamPortRequest.ask(name, LISTENER_TIMEOUT);

        if (isSourceOfRoute || !isOwn) {
            socket.send(question.answer(port).encode(), client);
            return;
        }
        // The client takes an answer only from the address that it has asked.
        try (DatagramChannel other = bind(new InetSocketAddress(asked, DiscoveryMessage.UDP_PORT))) {
            other.send(question.answer(port).encode(), client);
        }
    }

    @Override
    public void close() {
        try {
            socket.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        Threads.awaitEnd(thread);
    }
}

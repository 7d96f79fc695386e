package io.verbena.cli.rping;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.verbena.base.Access;
import io.verbena.base.Poller;
import io.verbena.base.Status;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.Connection;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** What the client and the server of rping share: the connection, the buffers, and the messages of 16 bytes that name a buffer. */
final class RpingEnd implements AutoCloseable {
    /** The address (8 bytes), key (4) and size (4) of a buffer, big-endian. */
    private static final int MESSAGE_BYTES = 16;

    private static final int SEND_DEPTH = 4;

    final ConnectionManager manager;
    final ProtectionDomain domain;
    final int bytes;

    private final CompletionQueue completions;
    private final Poller poller;
    private final PeerTimeout timeout;
    private final Region outgoing;
    private final Region incoming;
    private @Nullable Connection connection;
    private @Nullable RemoteRegion received;
    private @Nullable String failure;
    private int outstanding;

    RpingEnd(Device device, int bytes, PeerTimeout timeout) {
        this.bytes = bytes;
        this.timeout = timeout;
        this.manager = device.newConnectionManager();
        this.domain = device.newDomain();
        this.completions = device.newCompletionQueue(SEND_DEPTH + 1);
        this.outgoing = domain.allocate(MESSAGE_BYTES);
        this.incoming = domain.allocate(MESSAGE_BYTES, Access.LOCAL_WRITE);
        this.poller = device.newPoller();
        completions.join(poller);
        manager.join(poller);
    }

    /** On iWARP the target of a READ needs the right to be written remotely too. */
    Region newBuffer() {
        return domain.allocate(bytes, Access.LOCAL_WRITE, Access.REMOTE_READ, Access.REMOTE_WRITE);
    }

    void connect(InetSocketAddress server, QueuePairOptions.Builder options) throws InterruptedException {
        connection = manager.connect(newPair(options), server, connectOptions()).awaitEstablished();
    }

    /** Waits for one client, for as long as that takes. */
    void accept(ConnectionListener listener, QueuePairOptions.Builder options) throws InterruptedException {
        try (listener) {
            Connection request = null;
            while (request == null) request = listener.await(timeout.duration());
            connection = request.accept(newPair(options), connectOptions()).awaitEstablished();
        }
    }

    private ConnectOptions connectOptions() {
        return ConnectOptions.builder().timeout(timeout.duration()).build();
    }

    private RcQueuePair newPair(QueuePairOptions.Builder options) {
        RcQueuePair pair = domain.newRcQueuePair(
                completions,
                options.sendDepth(SEND_DEPTH).receiveDepth(1).readDepth(1).build());
        pair.initialize();
        pair.tryReceive(0, incoming, 0, MESSAGE_BYTES);
        return pair;
    }

    private RcQueuePair pair() {
        return Objects.requireNonNull(connection).queuePair();
    }

    /** Names the buffer to the peer. A server names none, and so only tells the client to go on. */
    void send(@Nullable Region buffer) {
        ByteBuffer message = outgoing.segment().asByteBuffer();
        if (buffer != null)
            message.putLong(buffer.remote().address())
                    .putInt(buffer.remote().key())
                    .putInt(bytes);
        pair().trySend(0, outgoing, 0, MESSAGE_BYTES);
        outstanding++;
    }

    /** Returns the buffer that the peer's next message names, or null if the peer has disconnected. */
    @Nullable
    RemoteRegion receive() throws InterruptedException {
        if (!await(() -> received != null && outstanding == 0)) return null;
        RemoteRegion named = received;
        received = null;
        pair().tryReceive(0, incoming, 0, MESSAGE_BYTES);
        return named;
    }

    void read(Region buffer, RemoteRegion source) throws InterruptedException {
        pair().tryRead(0, buffer, 0, source.size(), source, 0);
        awaitRequest();
    }

    void write(Region buffer, long length, RemoteRegion sink) throws InterruptedException {
        pair().tryWrite(0, buffer, 0, length, sink, 0);
        awaitRequest();
    }

    private void awaitRequest() throws InterruptedException {
        outstanding++;
        if (!await(() -> outstanding == 0)) throw cutShort();
    }

    CommandFailure cutShort() {
        return new CommandFailure(
                "The peer has disconnected in the middle of a ping. Check its output, and that both ends have the same -S.");
    }

    /** Returns false if the peer has disconnected first. */
    private boolean await(BooleanSupplier isDone) throws InterruptedException {
        Connection current = Objects.requireNonNull(connection);
        long deadline = poller.nanoTime() + timeout.duration().toNanos();
        while (true) {
            completions.poll(this::onCompletion, SEND_DEPTH + 1);
            if (failure != null) throw new CommandFailure(failure);
            if (isDone.getAsBoolean()) return true;
            if (current.state() != Connection.State.ESTABLISHED) return false;
            if (manager.poll() != null) continue;
            if (deadline - poller.nanoTime() < 0)
                throw new CommandFailure(
                        "The peer has been silent for %s, and may be dead. %s".formatted(timeout, PeerTimeout.REMEDY));
            poller.awaitNanos(deadline - poller.nanoTime());
        }
    }

    /** A flush follows a disconnection, of which the connection itself tells. */
    private void onCompletion(Completion completion) {
        if (!completion.isSuccess()) {
            if (completion.status() != Status.WR_FLUSH_ERR && failure == null) failure = completion.explanation();
        } else if (!completion.isReceive()) {
            outstanding--;
        } else if (completion.length() == MESSAGE_BYTES) {
            ByteBuffer message = incoming.segment().asByteBuffer();
            received =
                    RemoteRegion.of(message.getLong(0), Integer.toUnsignedLong(message.getInt(12)), message.getInt(8));
        } else {
            failure = "The peer has sent a message of %d bytes, so it is no rping. Check the port."
                    .formatted(completion.length());
        }
    }

    void disconnect() throws InterruptedException {
        Objects.requireNonNull(connection).disconnect();
        connection.awaitDisconnected(timeout.duration());
    }

    /** Returns the bytes before the first zero. */
    static String textOf(Region buffer) {
        String all = new String(buffer.segment().toArray(JAVA_BYTE), ISO_8859_1);
        return all.indexOf(0) < 0 ? all : all.substring(0, all.indexOf(0));
    }

    @Override
    public void close() {
        poller.close();
    }
}

package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.linux.SystemCallException;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.Objects;
import java.util.concurrent.ScheduledExecutorService;
import org.jspecify.annotations.Nullable;

/**
 * One end of one attempt to move a connection to a link. The messages travel on an {@link UpgradeChannel}:
 *
 * <ol>
 *   <li>The client claims the connection by its addresses, and the server accepts the claim. Each proves the secret.
 *   <li>The client pauses its writes, and tells how many bytes it has written. The server receives them all, pauses too,
 *       and tells its own count.
 *   <li>The client receives those bytes, and writes its marker on the program's connection.
 *   <li>The server answers there with its marker. From then on both ends use the link.
 * </ol>
 *
 * The markers show that the channel's ends are the connection's ends, and the server writes none before it has seen the
 * client's. The server's next bytes on TCP decide the attempt for both directions: if its program has written meanwhile,
 * those bytes are no marker, and both ends stay on TCP. So the ends cannot disagree, however long either of them stalls.
 */
abstract sealed class UpgradeAttempt implements TcpInput.MarkerListener permits ClientAttempt, ServerAttempt {
    /** This allows for a JVM that has yet to load the agent's classes. */
    static final long MESSAGE_TIMEOUT_NANOS = SECONDS.toNanos(2);

    private static final long MAX_POLL_NANOS = SECONDS.toNanos(1);

    /** Hears the outcome once, on any thread. */
    interface Listener {
        void onUpgraded(ConnectionLink link);

        void onFailed(UpgradeFailure failure);
    }

    final SocketConnection connection;
    final UpgradeChannel channel;
    private final Listener listener;
    private final ScheduledExecutorService pool;
    private volatile boolean isOver;

    // These are set before the marker is expected.
    @Nullable
    ConnectionLink link;

    byte[] ownMarker = {};
    byte[] peersMarker = {};

    UpgradeAttempt(
            SocketConnection connection, UpgradeChannel channel, Listener listener, ScheduledExecutorService pool) {
        this.connection = connection;
        this.channel = channel;
        this.listener = listener;
        this.pool = pool;
    }

    /** Exchanges the messages. Once this has returned, only the peer's next bytes on TCP can end the attempt. */
    abstract void negotiate() throws UpgradeFailure, IOException;

    /** Returns whether the connection has moved. */
    abstract boolean onPeersMarker(ConnectionLink opened) throws IOException;

    /** Looks for news other than on TCP, while the marker is expected. */
    void pollChannel() {}

    /** Runs the attempt on this thread for a bounded time, and leaves a peer that has stalled to the pool. */
    final void run() {
        try {
            negotiate();
        } catch (UpgradeFailure | IOException | RuntimeException | Error thrown) {
            end(connection.isClosed() ? new UpgradeFailure(TcpReason.CLOSED_EARLY) : UpgradeFailure.of(thrown));

            return;
        }
        var wait = new PollingWait(TcpOutput.MAX_PAUSE_NANOS);
        do {
            poll();
        } while (!isOver && wait.pause());
        if (isOver) return;
        connection.waiters.signal(); // The pause is over, so a selector must look at the output again.
        pollLater(TcpOutput.MAX_PAUSE_NANOS / 10);
    }

    private void poll() {
        connection.tcpInput.pollMarker();
        pollChannel();
    }

    private void pollLater(long nanos) {
        var _ = pool.schedule(
                () -> {
                    poll();
                    if (!isOver) pollLater(Math.min(2 * nanos, MAX_POLL_NANOS));
                },
                nanos,
                NANOSECONDS);
    }

    /** The peer's bytes on TCP may end the attempt on another thread, which then closes the channel. */
    final synchronized void send(UpgradeMessage message) throws IOException {
        if (!isOver) channel.send(message);
    }

    final boolean isOver() {
        return isOver;
    }

    static UpgradeMessage receive(UpgradeChannel channel, UpgradeMessage.Kind expected)
            throws UpgradeFailure, IOException {
        var wait = new PollingWait(MESSAGE_TIMEOUT_NANOS);
        UpgradeMessage message;
        while ((message = channel.poll()) == null) {
            if (!wait.pause()) throw new UpgradeFailure(TcpReason.BUSY);
        }
        if (message.kind() == UpgradeMessage.Kind.REFUSAL) throw new UpgradeFailure(message.reason());
        if (message.kind() != expected) throw new ProtocolException("the peer has sent a message out of order");
        return message;
    }

    /** Waits until this end has taken all that the paused peer has written out of the TCP socket. */
    final void receiveTcp(long bytes) throws UpgradeFailure {
        var wait = new PollingWait(TcpOutput.MAX_PAUSE_NANOS / 2);
        while (!connection.tcpInput.tryReceive(bytes)) {
            if (!wait.pause()) throw new UpgradeFailure(TcpReason.BUSY);
        }
    }

    final void expectMarker(long bytes) throws UpgradeFailure {
        if (!connection.tcpInput.tryExpectMarker(bytes, this)) throw new UpgradeFailure(TcpReason.BUSY);
    }

    @Override
    public final byte[] expectedMarker() {
        return peersMarker;
    }

    @Override
    public final void onNextBytes(boolean isMarker) {
        boolean hasMoved = false;
        synchronized (this) {
            if (isOver) return;
            try {
                hasMoved = isMarker && onPeersMarker(Objects.requireNonNull(link));
            } catch (IOException _) {
                // The TCP connection has failed, which the program's next call finds.
            }
            isOver = true;
        }
        if (!hasMoved) {
            fail(new UpgradeFailure(connection.isClosed() ? TcpReason.CLOSED_EARLY : TcpReason.BUSY));
            return;
        }
        connection.tcpOutput.resume();
        channel.close(true);
        listener.onUpgraded(Objects.requireNonNull(link));
    }

    /** Ends an attempt in which this end has sent no marker, and tells the peer that none will come. */
    private void end(UpgradeFailure failure) {
        synchronized (this) {
            if (isOver) return;
            isOver = true;
        }
        connection.tcpInput.cancelMarker(this);
        refuse(channel, failure.reason);
        fail(failure);
    }

    static void refuse(UpgradeChannel channel, TcpReason reason) {
        try {
            channel.send(UpgradeMessage.refusal(reason));
        } catch (IOException | SystemCallException _) {
            // The peer has gone, or finds the channel closed.
        }
    }

    private void fail(UpgradeFailure failure) {
        connection.tcpOutput.resume();
        channel.close(false);
        listener.onFailed(failure);
    }
}

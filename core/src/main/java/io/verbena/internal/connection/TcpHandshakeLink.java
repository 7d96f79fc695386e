package io.verbena.internal.connection;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Carries a handshake over a TCP connection. A padded message tests the path: behind a narrow router that sends no ICMP,
 * TCP connects and then loses every long segment. Such a message's first bytes leave alone, so a reader that has them
 * and never gets the rest knows that the path is at fault, and not a busy peer.
 */
final class TcpHandshakeLink implements HandshakeLink {
    /** This fills a segment even on a link with jumbo frames. */
    static final int PADDING_BYTES = 9216;

    /** The system has sent a lost segment three times more by then. */
    private static final Duration SEGMENT_TIMEOUT = Duration.ofMillis(1500);

    private static final int MAX_UNPADDED_BYTES = 2048;

    private final HandshakeIo io;
    private final EventLoop.Timer segmentDeadline;
    private final HandshakeStateMachine pending;
    private final Runnable signal;
    private @Nullable IOException sendFailure;
    private boolean isDetached;

    TcpHandshakeLink(HandshakeIo io, HandshakeStateMachine pending) {
        this.io = io;
        this.pending = pending;
        this.signal = pending.loop.newSignal(this::poll);
        this.segmentDeadline = pending.loop.newTimer(this::onSegmentDeadline);
        io.socket.onReady(signal);
    }

    @Override
    public void send(byte[] message) {
        try {
            int alone = message.length > PADDING_BYTES ? HandshakeMessage.PREFIX_BYTES : 0;
            if (alone > 0) io.send(Arrays.copyOf(message, alone));
            io.send(Arrays.copyOfRange(message, alone, message.length));
        } catch (IOException failure) {
            sendFailure = failure;
            signal.run();
        }
    }

    /** It takes one message at a time, so that a peer that sends without pause cannot hold the thread. */
    @Override
    public void poll() {
        if (isDetached) return;
        try {
            HandshakeMessage.Received received = receive();
            if (received == null && sendFailure != null) throw sendFailure;
            if (received == null) return;
            pending.onMessage(received);
            if (!isDetached) io.socket.awaitReadable();
        } catch (IOException failure) {
            pending.onLinkFailed(failure);
        }
    }

    private HandshakeMessage.@Nullable Received receive() throws IOException {
        if (!io.fill(HandshakeMessage.PREFIX_BYTES)) {
            // A peer of another protocol may send only a short command, and then wait for an answer.
            if (!io.mayBeginWith(HandshakeMessage.MAGIC)) throw HandshakeMessage.foreignPeer();
            return null;
        }
        int length = HandshakeMessage.lengthOf(io.received());
        if (length < 0) throw HandshakeMessage.foreignPeer();
        if (!io.fill(length)) {
            if (length > PADDING_BYTES && !segmentDeadline.isRunning()) segmentDeadline.start(SEGMENT_TIMEOUT);
            return null;
        }
        segmentDeadline.stop();
        HandshakeMessage.Received received = pending.self.read(io.take());
        if (received == null) throw HandshakeMessage.foreignPeer();
        return received;
    }

    /** This process may have been too busy to read the rest, so it looks once more. */
    private void onSegmentDeadline() {
        poll();
        if (!isDetached && segmentDeadline.isRunning()) pending.onLongSegmentsLost();
    }

    @Override
    public int maxMessageBytes() {
        return MAX_UNPADDED_BYTES;
    }

    @Override
    public Sockets.Channel socket() {
        return io.socket;
    }

    @Override
    public InetAddress peerAddress(Adapter.Kind peerKind) {
        return io.socket.remoteAddress();
    }

    @Override
    public void detach() {
        isDetached = true;
        segmentDeadline.stop();
    }
}

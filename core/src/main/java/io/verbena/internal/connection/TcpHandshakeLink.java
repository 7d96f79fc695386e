package io.verbena.internal.connection;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** Carries a handshake over a TCP connection. */
final class TcpHandshakeLink implements HandshakeLink {
    private final HandshakeIo io;
    private final HandshakeStateMachine pending;
    private final Runnable signal;
    private @Nullable IOException sendFailure;
    private boolean isDetached;

    TcpHandshakeLink(HandshakeIo io, HandshakeStateMachine pending) {
        this.io = io;
        this.pending = pending;
        this.signal = pending.loop.newSignal(this::poll);
        io.socket.onReady(signal);
    }

    @Override
    public void send(byte[] message) {
        try {
            io.send(message);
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
        if (!io.fill(HandshakeMessage.PREFIX_BYTES)) return null;
        int length = HandshakeMessage.lengthOf(io.received());
        if (length < 0) throw HandshakeMessage.foreignPeer();
        if (!io.fill(length)) return null;
        HandshakeMessage.Received received = pending.self.read(io.take());
        if (received == null) throw HandshakeMessage.foreignPeer();
        return received;
    }

    @Override
    public int maxMessageBytes() {
        return HandshakeMessage.MAX_BYTES / 2;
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
    }
}

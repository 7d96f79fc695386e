package io.verbena.stream;

import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;

/** The TCP connection of a stream that is on RDMA. It carries no data, and the stream ends when it closes. */
final class ControlSocket {
    enum State {
        OPEN,
        ENDED,
        RESET,
        /** A brpc peer has sent bytes. */
        UNEXPECTED_DATA
    }

    // A Verbena peer's last byte says how it has closed. A dead peer sends neither, and a keep-alive byte is 0.
    static final byte CLOSED = 1;
    static final byte DROPPED_INPUT = 2;

    private static final int MAX_BYTES_PER_POLL = 256;

    final Sockets.Channel tcp;
    private final boolean isBrpc;
    private final long keepAliveNanos;
    private long lastKeepAliveAt;
    private State state = State.OPEN;
    private byte lastByte;

    ControlSocket(Sockets.Channel tcp, boolean isBrpc, StreamEndpointState shared) {
        this.tcp = tcp;
        this.isBrpc = isBrpc;
        this.keepAliveNanos = shared.options.keepAliveInterval().toNanos();
        this.lastKeepAliveAt = shared.loop.now();
        // brpc allows no keep-alive bytes, so TCP's own keep-alive probes take their place.
        if (isBrpc) tcp.keepAlive(shared.contextOptions.peerTimeout());
    }

    State state() {
        return state;
    }

    /** Returns whether a Verbena peer's last byte was this one: {@link #CLOSED} or {@link #DROPPED_INPUT}. */
    boolean hasPeerClosedWith(byte reason) {
        return lastByte == reason;
    }

    State poll() {
        if (state != State.OPEN) return state;
        try {
            ByteBuffer received = ByteBuffer.allocate(MAX_BYTES_PER_POLL);
            long read = tcp.tryRead(received);
            if (read > 0 && !isBrpc) lastByte = received.get((int) read - 1);
            if (read < 0 || lastByte == CLOSED || lastByte == DROPPED_INPUT) state = State.ENDED;
            else if (read > 0 && isBrpc) state = State.UNEXPECTED_DATA;
            else tcp.awaitReadable();
        } catch (IOException _) {
            state = State.RESET;
        }
        return state;
    }

    void keepAlive(long now) {
        if (isBrpc || now - lastKeepAliveAt < keepAliveNanos) return;
        lastKeepAliveAt = now;
        send((byte) 0);
    }

    /** Tells a Verbena peer what has become of its bytes, and ends the connection. */
    void close(boolean isOrderly, boolean hasDroppedInput) {
        try {
            if (!isBrpc && (isOrderly || hasDroppedInput)) send(hasDroppedInput ? DROPPED_INPUT : CLOSED);
        } finally {
            if (isOrderly) tcp.close();
            else tcp.reset();
        }
    }

    private void send(byte value) {
        try {
            var _ = tcp.tryWrite(ByteBuffer.wrap(new byte[] {value}));
        } catch (IOException _) {
            // The next poll finds that the connection has failed.
        }
    }
}

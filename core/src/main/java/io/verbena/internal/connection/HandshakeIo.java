package io.verbena.internal.connection;

import io.verbena.internal.runtime.Sockets;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** Carries a handshake's bytes over TCP. It reads no more than it is asked for, so the channel can be handed on whole. */
public final class HandshakeIo {
    public final Sockets.Channel channel;
    private ByteBuffer incoming = ByteBuffer.allocate(0);
    private ByteBuffer outgoing = ByteBuffer.allocate(0);

    public HandshakeIo(Sockets.Channel channel) {
        this.channel = channel;
    }

    /** Queues the bytes for {@link #flush}. */
    public void send(byte[] bytes) {
        outgoing = ByteBuffer.allocate(outgoing.remaining() + bytes.length)
                .put(outgoing)
                .put(bytes)
                .flip();
    }

    /** Returns whether all has been written. */
    public boolean flush() throws IOException {
        return !outgoing.hasRemaining() || channel.write(outgoing);
    }

    /** Reads until that many bytes have been {@link #received}, and returns whether they have. */
    public boolean fill(int bytes) throws IOException {
        if (incoming.position() >= bytes) return true;
        if (incoming.capacity() != bytes) incoming = ByteBuffer.allocate(bytes).put(incoming.flip());
        if (channel.read(incoming) < 0) throw new EOFException("it closed the connection during the handshake");
        return !incoming.hasRemaining();
    }

    /** What has come since the last {@link #take}. */
    public ByteBuffer received() {
        return incoming.slice(0, incoming.position());
    }

    public byte[] take() {
        byte[] bytes = Arrays.copyOf(incoming.array(), incoming.position());
        incoming = ByteBuffer.allocate(0);
        return bytes;
    }
}

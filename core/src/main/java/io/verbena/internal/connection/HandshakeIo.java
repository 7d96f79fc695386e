package io.verbena.internal.connection;

import io.verbena.internal.runtime.Sockets;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** Reads and writes a handshake's bytes on TCP. It reads no more than it is asked for, so the socket can be handed on whole. */
public final class HandshakeIo {
    public final Sockets.Channel socket;

    private ByteBuffer incoming = ByteBuffer.allocate(0);

    public HandshakeIo(Sockets.Channel socket) {
        this.socket = socket;
    }

    /** The two ends take turns with small messages, so the system always has room for one unless the peer does not read. */
    public void send(byte[] message) throws IOException {
        if (!socket.tryWrite(ByteBuffer.wrap(message))) throw new ProtocolException("it does not read the handshake");
    }

    /** Reads until that many bytes have been {@link #received}, and returns whether they have. */
    public boolean fill(int bytes) throws IOException {
        if (incoming.position() >= bytes) return true;
        if (incoming.capacity() != bytes) incoming = ByteBuffer.allocate(bytes).put(incoming.flip());
        if (socket.read(incoming) < 0) throw new EOFException("it closed the connection during the handshake");
        return !incoming.hasRemaining();
    }

    /** Returns what has come since the last {@link #take}. */
    public ByteBuffer received() {
        return incoming.slice(0, incoming.position());
    }

    /** Returns whether the {@link #received} bytes, however few they are, agree with this magic number. */
    public boolean mayBeginWith(int magic) {
        int length = Math.min(incoming.position(), Integer.BYTES);
        return ByteBuffer.allocate(Integer.BYTES).putInt(0, magic).limit(length).equals(incoming.slice(0, length));
    }

    public byte[] take() {
        byte[] bytes = Arrays.copyOf(incoming.array(), incoming.position());
        incoming = ByteBuffer.allocate(0);
        return bytes;
    }
}

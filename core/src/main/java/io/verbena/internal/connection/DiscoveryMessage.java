package io.verbena.internal.connection;

import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The datagram that asks a host about one of its TCP listeners, or answers. Both have the same size, so a forged sender
 * gains no traffic.
 *
 * @param port 0 in a question, and in an answer the port that takes the listener's streams, or {@link #NO_LISTENER}
 */
record DiscoveryMessage(boolean isAnswer, ListenerKind kind, long nonce, InetSocketAddress server, int port) {
    static final int UDP_PORT = 18516;
    static final int BYTES = 35;
    static final int NO_LISTENER = 0;

    private static final int MAGIC = 0x56524244; // VRBD
    private static final byte VERSION = 1;
    private static final byte QUESTION = 0;
    private static final byte ANSWER = 1;

    /** Returns null for anything but a whole message. */
    @SuppressWarnings("EnumOrdinal")
    static @Nullable DiscoveryMessage decode(ByteBuffer datagram) {
        if (datagram.remaining() < BYTES || datagram.getInt() != MAGIC || datagram.get() != VERSION) return null;
        byte direction = datagram.get();
        int kind = Byte.toUnsignedInt(datagram.get());
        long nonce = datagram.getLong();
        var address = new byte[SocketAddresses.BYTES];
        datagram.get(address);
        InetSocketAddress server = SocketAddresses.fromBytes(address);
        if (server == null || (direction != QUESTION && direction != ANSWER) || kind >= ListenerKind.values().length)
            return null;
        return new DiscoveryMessage(
                direction == ANSWER, ListenerKind.values()[kind], nonce, server, datagram.getChar());
    }

    @SuppressWarnings("EnumOrdinal")
    ByteBuffer encode() {
        return ByteBuffer.allocate(BYTES)
                .putInt(MAGIC)
                .put(VERSION)
                .put(isAnswer ? ANSWER : QUESTION)
                .put((byte) kind.ordinal())
                .putLong(nonce)
                .put(SocketAddresses.toBytes(server))
                .putChar((char) port)
                .flip();
    }

    DiscoveryMessage answer(int streamPort) {
        return new DiscoveryMessage(true, kind, nonce, server, streamPort);
    }
}

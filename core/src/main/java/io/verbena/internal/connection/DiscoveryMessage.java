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

    /** Returns null for anything but a whole message. */
    @SuppressWarnings("EnumOrdinal")
    static @Nullable DiscoveryMessage decode(ByteBuffer datagram) {
        if (datagram.remaining() < BYTES || datagram.getInt() != MAGIC || datagram.get() != VERSION) return null;
        boolean isAnswer = datagram.get() != 0;
        int kind = Byte.toUnsignedInt(datagram.get());
        long nonce = datagram.getLong();
        var address = new byte[SocketAddresses.BYTES];
        datagram.get(address);
        InetSocketAddress server = SocketAddresses.fromBytes(address);
        if (server == null || kind >= ListenerKind.values().length) return null;
        return new DiscoveryMessage(isAnswer, ListenerKind.values()[kind], nonce, server, datagram.getChar());
    }

    @SuppressWarnings("EnumOrdinal")
    ByteBuffer encode() {
        return ByteBuffer.allocate(BYTES)
                .putInt(MAGIC)
                .put(VERSION)
                .put((byte) (isAnswer ? 1 : 0))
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

package io.verbena.internal.connection;

import io.verbena.base.Gid;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** An IP address and a port on the wire: the address as a {@link Gid}, and then the port, big-endian. */
public final class SocketAddresses {
    static final int BYTES = Gid.BYTES + Character.BYTES;

    private SocketAddresses() {}

    public static byte[] toBytes(InetSocketAddress address) {
        return ByteBuffer.allocate(BYTES)
                .put(Gid.of(address.getAddress()).toBytes())
                .putChar((char) address.getPort())
                .array();
    }

    /** Returns null unless the bytes have the right length. */
    public static @Nullable InetSocketAddress fromBytes(byte[] bytes) {
        if (bytes.length != BYTES) return null;
        ByteBuffer source = ByteBuffer.wrap(bytes);
        return new InetSocketAddress(Gid.of(source.getLong(), source.getLong()).toInetAddress(), source.getChar());
    }
}

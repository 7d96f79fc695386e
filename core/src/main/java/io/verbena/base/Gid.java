package io.verbena.base;

import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * A global identifier (GID): the 16-byte network address of a port. On RoCE (RDMA over Converged Ethernet) a GID is an
 * IPv6 address, or an IPv4 address in the form {@code ::ffff:a.b.c.d}.
 */
public final class Gid {
    public static final int BYTES = 16;
    public static final Gid ZERO = new Gid(0, 0);

    private static final long IPV4_PREFIX = 0xFFFFL << 32;

    private final long high;
    private final long low;

    private Gid(long high, long low) {
        this.high = high;
        this.low = low;
    }

    /** Returns the GID whose first and last eight bytes are these big-endian numbers. */
    public static Gid of(long high, long low) {
        return new Gid(high, low);
    }

    public static Gid of(InetAddress address) {
        byte[] bytes = address.getAddress();
        return address instanceof Inet4Address
                ? new Gid(
                        0,
                        IPV4_PREFIX
                                | Integer.toUnsignedLong(ByteBuffer.wrap(bytes).getInt()))
                : fromBytes(bytes);
    }

    public static Gid fromBytes(byte[] bytes) {
        if (bytes.length != BYTES) throw new IllegalArgumentException("A GID has 16 bytes, not " + bytes.length + ".");
        ByteBuffer buffer = ByteBuffer.wrap(bytes);
        return new Gid(buffer.getLong(), buffer.getLong());
    }

    /** Parses an IPv4 or IPv6 literal. */
    public static Gid parse(String text) {
        return of(InetAddress.ofLiteral(text));
    }

    public long high() {
        return high;
    }

    public long low() {
        return low;
    }

    public boolean isIpv4() {
        return high == 0 && (low >>> 32) == 0xFFFF;
    }

    public byte[] toBytes() {
        return ByteBuffer.allocate(BYTES).putLong(high).putLong(low).array();
    }

    /** Returns an {@link Inet4Address} if {@link #isIpv4} is true, and otherwise an {@link Inet6Address}. */
    public InetAddress toInetAddress() {
        try {
            return InetAddress.getByAddress(toBytes());
        } catch (UnknownHostException impossible) {
            throw new AssertionError("16 bytes are an address", impossible);
        }
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Gid gid && high == gid.high && low == gid.low;
    }

    @Override
    public int hashCode() {
        return Long.hashCode(high * 31 + low);
    }

    /** Returns the short text form of RFC 5952, as {@code inet_ntop} prints it. */
    @Override
    public String toString() {
        if (isIpv4()) return "::ffff:" + toInetAddress().getHostAddress();
        int gapStart = 0;
        int gapLength = 0;
        int zeros = 0;
        for (int i = 0; i < 8; i++) {
            zeros = group(i) == 0 ? zeros + 1 : 0;
            if (zeros > gapLength) {
                gapLength = zeros;
                gapStart = i + 1 - zeros;
            }
        }
        return gapLength < 2 ? groups(0, 8) : groups(0, gapStart) + "::" + groups(gapStart + gapLength, 8);
    }

    private String groups(int from, int to) {
        var text = new StringJoiner(":");
        for (int i = from; i < to; i++) text.add(Integer.toHexString(group(i)));
        return text.toString();
    }

    private int group(int index) {
        return (int) ((index < 4 ? high : low) >>> (48 - 16 * (index % 4))) & 0xFFFF;
    }
}

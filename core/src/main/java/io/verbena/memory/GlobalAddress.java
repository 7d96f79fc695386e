package io.verbena.memory;

/**
 * An address in a deployment is a {@code long}: the node in the top 16 bits, and the offset below. Add to it as to a
 * pointer.
 */
public final class GlobalAddress {
    public static final int MAX_NODE = 0xFFFF;
    public static final long MAX_OFFSET = (1L << 48) - 1;

    private static final int OFFSET_BITS = 48;

    private GlobalAddress() {}

    public static long of(int node, long offset) {
        if (node < 0 || node > MAX_NODE || offset < 0 || offset > MAX_OFFSET) throw outOfRange(node, offset);
        return (long) node << OFFSET_BITS | offset;
    }

    private static IllegalArgumentException outOfRange(int node, long offset) {
        return new IllegalArgumentException(
                "A global address has a node from 0 to %d and an offset below 2^48, not (%d, %d)."
                        .formatted(MAX_NODE, node, offset));
    }

    public static int node(long address) {
        return (int) (address >>> OFFSET_BITS);
    }

    public static long offset(long address) {
        return address & MAX_OFFSET;
    }

    /** Such as {@code 2:0x1000}. */
    public static String format(long address) {
        return node(address) + ":0x" + Long.toHexString(offset(address));
    }
}

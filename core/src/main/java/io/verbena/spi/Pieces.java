package io.verbena.spi;

/** A reusable scatter-gather list. No piece is empty, and none is longer than 2^31 bytes. */
public final class Pieces {
    private final long[] addresses;
    private final long[] keysAndLengths;
    private int count;
    private long totalBytes;

    public Pieces(int capacity) {
        addresses = new long[capacity];
        keysAndLengths = new long[capacity];
    }

    public int capacity() {
        return addresses.length;
    }

    public int count() {
        return count;
    }

    public long totalBytes() {
        return totalBytes;
    }

    public long address(int index) {
        return addresses[index];
    }

    public long length(int index) {
        return keysAndLengths[index] & 0xFFFF_FFFFL;
    }

    public int key(int index) {
        return (int) (keysAndLengths[index] >>> 32);
    }

    public void clear() {
        count = 0;
        totalBytes = 0;
    }

    public void add(long address, long length, int key) {
        addresses[count] = address;
        keysAndLengths[count] = (long) key << 32 | length;
        count++;
        totalBytes += length;
    }

    public void copyFrom(Pieces other) {
        int length = other.count;
        count = length;
        totalBytes = other.totalBytes;
        if (length == 0) return;
        // Nearly every list has one piece, which is not worth the set-up of a loop.
        addresses[0] = other.addresses[0];
        keysAndLengths[0] = other.keysAndLengths[0];
        if (length == 1) return;
        System.arraycopy(other.addresses, 0, addresses, 0, length);
        System.arraycopy(other.keysAndLengths, 0, keysAndLengths, 0, length);
    }
}

package io.verbena.verbs;

import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Identifies a peer's {@link Region} as the target of READs, WRITEs and atomics: an address in the peer's memory, a
 * size, and the remote key (rkey) that grants access. The peer gets this value from {@link Region#remote}.
 */
public final class RemoteRegion {
    /** The length of the array that {@link #toBytes} returns. */
    public static final int BYTES = 21;

    private static final byte VERSION = 1;

    private final long address;
    private final long size;
    private final int key;

    private RemoteRegion(long address, long size, int key) {
        this.address = address;
        this.size = size;
        this.key = key;
    }

    public static RemoteRegion of(long address, long size, int key) {
        if (size < 0) throw new IllegalArgumentException("A remote region's size cannot be " + size + ".");
        return new RemoteRegion(address, size, key);
    }

    /** Decodes the result of {@link #toBytes}. Throws {@link IllegalArgumentException} for any other input. */
    public static RemoteRegion fromBytes(byte[] bytes) {
        ByteBuffer record = WireVersionCheck.open("remote region", bytes, VERSION, BYTES);
        return of(record.getLong(), record.getLong(), record.getInt());
    }

    /** Encodes this value in big-endian order: version (1 byte), address (8), size (8), key (4). */
    public byte[] toBytes() {
        return ByteBuffer.allocate(BYTES)
                .put(VERSION)
                .putLong(address)
                .putLong(size)
                .putInt(key)
                .array();
    }

    public long address() {
        return address;
    }

    public long size() {
        return size;
    }

    public int key() {
        return key;
    }

    /** Returns a part of this region, with the same key. */
    public RemoteRegion slice(long offset, long length) {
        return new RemoteRegion(addressOf(offset, length), length, key);
    }

    long addressOf(long offset, long length) {
        if ((offset | length) < 0 || length > size - offset) {
            throw new IndexOutOfBoundsException("%d bytes at offset %d do not lie within the remote region's %d bytes."
                    .formatted(length, offset, size));
        }
        return address + offset;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof RemoteRegion remote
                && address == remote.address
                && size == remote.size
                && key == remote.key;
    }

    @Override
    public int hashCode() {
        return Objects.hash(address, size, key);
    }

    /** Omits the key, because the key grants access. */
    @Override
    public String toString() {
        return "remote region of %d bytes at 0x%x".formatted(size, address);
    }
}

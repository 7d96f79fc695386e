package io.verbena.verbs;

import io.verbena.base.Access;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.RegionHandle;
import java.lang.foreign.MemorySegment;
import java.util.Set;

/**
 * Registered memory, which requests name by region and offset. From the posting of a request until its completion, the
 * bytes that it names belong to the device. Thread-safe.
 */
public final class Region implements AutoCloseable {
    final OpenResources.Entry entry;
    final RegionMemory regionMemory;
    final long offsetInMemory;
    final RegionHandle handle;
    final int localKey;

    private final ProtectionDomain domain;
    private final MemorySegment segment;
    private final Set<Access> access;
    private final long address;
    private final long size;

    Region(
            ProtectionDomain domain,
            OpenResources.Entry entry,
            RegionMemory regionMemory,
            long offset,
            long size,
            Set<Access> access) {
        this.domain = domain;
        this.entry = entry;
        this.regionMemory = regionMemory;
        this.offsetInMemory = offset;
        this.size = size;
        this.access = access;
        this.segment = regionMemory.memory.segment().asSlice(offset, size);
        this.address = segment.address();
        this.handle = domain.handle.register(regionMemory.memory, offset, size, AccessFlags.of(access), !regionMemory.hasOwner());
        this.localKey = handle.localKey();
    }

    public ProtectionDomain domain() {
        return domain;
    }

    public long size() {
        return size;
    }

    public Set<Access> access() {
        return access;
    }

    /** The region's bytes. If Verbena allocated them, the segment throws once they have been freed. */
    public MemorySegment segment() {
        entry.checkOpen();
        return segment;
    }

    /** What a peer needs to reach this region. Whoever knows it has the region's remote rights. */
    public RemoteRegion remote() {
        entry.checkOpen();
        return RemoteRegion.of(address, size, handle.remoteKey());
    }

    /** Checks a range for a request on {@code resources}'s device, and returns its address. */
    long addressOf(long offset, long length, OpenResources resources) {
        entry.checkUsableOn(resources);
        if ((offset | length) < 0 || length > size - offset) throw outside(offset, length, size);
        return address + offset;
    }

    private static IndexOutOfBoundsException outside(long offset, long length, long size) {
        return new IndexOutOfBoundsException(
                "%d bytes at offset %d do not lie within the region's %d bytes.".formatted(length, offset, size));
    }

    void deregister() {
        entry.close(handle::close);
    }

    /**
     * Revokes the keys. Requests that still name the region fail, and the device does not touch it again. If this
     * region is the one that first got the memory, its slices are closed too, and allocated memory is freed.
     *
     * @throws IllegalStateException if allocated memory is in use by a channel, a native call or a registration of its
     *     segment; the keys are revoked all the same, and a later close frees it
     */
    @Override
    public void close() {
        regionMemory.close(this);
    }

    @Override
    public String toString() {
        return "region of " + size + " bytes " + access;
    }
}

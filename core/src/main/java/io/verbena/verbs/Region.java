package io.verbena.verbs;

import io.verbena.base.Access;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.RegionHandle;
import java.lang.foreign.MemorySegment;
import java.util.Set;

/**
 * Memory that is registered with a device (a memory region, {@code ibv_mr}). A device can transfer only registered
 * memory, so each request gives its buffer as a region, an offset and a length. Those bytes belong to the device from
 * the time of posting until the request's completion. Thread-safe.
 */
public final class Region implements AutoCloseable {
    final OpenResources.Entry entry;
    final RegionMemory regionMemory;
    final long offsetInMemory;
    final RegionHandle handle;
    final int localKey;

    /** Only {@link WindowTable} uses this count. */
    int boundWindows;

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
        this.handle = domain.handle.register(
                regionMemory.memory, offset, size, AccessFlags.of(access), !regionMemory.hasOwner());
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

    /** Returns the region's memory. If Verbena allocated the memory, accessing it after it has been freed throws. */
    public MemorySegment segment() {
        entry.checkOpen();
        return segment;
    }

    /** Returns the address and key by which a peer accesses this region. Anyone who has them has the remote rights. */
    public RemoteRegion remote() {
        entry.checkOpen();
        return RemoteRegion.of(address, size, handle.remoteKey());
    }

    /** Returns the address of a range, after checking the bounds and that the region is on the given device. */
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
        for (MemoryWindow window : domain.device.windows.boundTo(this)) window.close();
        entry.close(handle::close);
    }

    /**
     * Revokes the region's keys. Requests that still refer to the region fail, and the device does not access it again.
     * If this region first registered the memory, its slices are closed too, and memory that Verbena allocated is
     * freed.
     *
     * @throws IllegalStateException if a channel, a native call or a registration of the segment is using allocated
     *     memory. The keys are still revoked, and a later close frees the memory.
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

package io.verbena.provider.soft;

import io.verbena.provider.spi.RegionHandle;
import java.lang.foreign.MemorySegment;

/** A registered memory region. One key serves as both the local and the remote key. */
public final class SoftRegion implements RegionHandle {
    /** Matches every domain. Inline data needs no key on a NIC, so its domain does not matter. */
    static final int ANY_DOMAIN = 0;

    public final int key;
    public final int domain;
    public final int rights;
    public final MemorySegment segment;
    public final long address;
    public final long size;

    private final SoftDevice device;
    private Runnable unpublish = () -> {};
    private Runnable release = () -> {};
    /** Read under a worker's lock. {@link #close} clears it, and then waits for every worker's lock. */
    private boolean isLive = true;

    SoftRegion(SoftDevice device, int key, int domain, int rights, MemorySegment segment) {
        this.device = device;
        this.key = key;
        this.domain = domain;
        this.rights = rights;
        this.segment = segment;
        this.address = segment.address();
        this.size = segment.byteSize();
    }

    /** Whether one range lies within another. The result is correct even for values that overflow. */
    public static boolean contains(long start, long size, long address, long length) {
        long offset = address - start;
        return (offset | length | size) >= 0 && length <= size - offset;
    }

    public long offsetOf(long byteAddress) {
        return byteAddress - address;
    }

    /** The answer stays valid until the caller releases its worker's lock. */
    public boolean allows(int accessDomain, long from, long length, int wanted) {
        return isLive
                && (domain == accessDomain || accessDomain == ANY_DOMAIN)
                && (rights & wanted) == wanted
                && contains(address, size, from, length);
    }

    void onClose(Runnable before, Runnable after) {
        unpublish = before;
        release = after;
    }

    @Override
    public int localKey() {
        return key;
    }

    @Override
    public int remoteKey() {
        return key;
    }

    @Override
    public void close() {
        unpublish.run();
        isLive = false;
        device.regions.remove(this);
        device.quiesce();
        release.run();
    }
}

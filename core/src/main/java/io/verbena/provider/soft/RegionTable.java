package io.verbena.provider.soft;

import io.verbena.internal.util.LongMap;
import io.verbena.internal.util.MemoryCopies;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.ScatterGatherList;
import io.verbena.provider.spi.WindowHandle;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A device's regions and windows by key, with checked copies to and from them. A region from {@link #find} may be used only while
 * the caller holds a worker's lock, because a deregistration waits for those locks and for nothing else.
 */
public final class RegionTable {
    private final LongMap<SoftRegion> byKey = new LongMap<>();

    private final LongMap<SoftWindow> windowsByIndex = new LongMap<>();

    /** Returns false if the key is taken. */
    boolean add(SoftRegion region) {
        return windowOf(region.key) == null && byKey.add(region.key, region);
    }

    /** Returns false if any of the window's keys is taken. */
    boolean add(SoftWindow window) {
        int index = WindowHandle.indexOf(window.firstKey());
        return IntStream.range(0, 1 << WindowHandle.VARIANT_BITS)
                        .allMatch(variant -> byKey.get(index << WindowHandle.VARIANT_BITS | variant) == null)
                && windowsByIndex.add(index, window);
    }

    void remove(SoftWindow window) {
        windowsByIndex.remove(WindowHandle.indexOf(window.firstKey()));
    }

    @Nullable
    SoftWindow windowOf(int key) {
        return windowsByIndex.get(WindowHandle.indexOf(key));
    }

    void remove(SoftRegion region) {
        byKey.remove(region.key);
    }

    /** Returns null unless the key's region is live, is in the domain, covers the range and grants the rights. */
    public @Nullable SoftRegion find(int key, int domain, long address, long length, int rights) {
        SoftRegion region = byKey.get(key);
        return region != null && region.allows(domain, address, length, rights) ? region : null;
    }

    public @Nullable SoftRegion find(ScatterGatherList pieces, int index, int domain, int rights) {
        return find(pieces.key(index), domain, pieces.address(index), pieces.length(index), rights);
    }

    boolean allows(ScatterGatherList pieces, int domain, int rights) {
        for (int i = 0; i < pieces.count(); i++) {
            if (find(pieces, i, domain, rights) == null) return false;
        }
        return true;
    }

    /** Copies to the buffer, starting {@code skip} bytes into the pieces. Returns false on a bad key. */
    boolean gather(ScatterGatherList pieces, int domain, long skip, MemorySegment buffer, long offset, long length) {
        if (pieces.count() != 1) return transfer(pieces, domain, AccessFlags.NONE, skip, buffer, offset, length);
        SoftRegion region = find(pieces, 0, domain, AccessFlags.NONE);
        if (region != null)
            MemoryCopies.copy(region.segment, region.offsetOf(pieces.address(0)) + skip, buffer, offset, length);
        return region != null;
    }

    /** Does the reverse of {@link #gather}. The pieces must have room. */
    boolean scatter(ScatterGatherList pieces, int domain, long skip, MemorySegment buffer, long offset, long length) {
        if (length == 0) return true;
        if (pieces.count() != 1) return transfer(pieces, domain, AccessFlags.LOCAL_WRITE, skip, buffer, offset, length);
        SoftRegion region = find(pieces, 0, domain, AccessFlags.LOCAL_WRITE);
        if (region != null)
            MemoryCopies.copy(buffer, offset, region.segment, region.offsetOf(pieces.address(0)) + skip, length);
        return region != null;
    }

    private boolean transfer(
            ScatterGatherList pieces,
            int domain,
            int rights,
            long skip,
            MemorySegment buffer,
            long offset,
            long length) {
        long done = 0;
        long pieceStart = 0;
        for (int i = 0; i < pieces.count() && done < length; pieceStart += pieces.length(i++)) {
            long within = skip + done - pieceStart;
            if (within >= pieces.length(i)) continue;
            SoftRegion region = find(pieces, i, domain, rights);
            if (region == null) return false;
            long inRegion = region.offsetOf(pieces.address(i)) + within;
            long step = Math.min(length - done, pieces.length(i) - within);
            if (rights == AccessFlags.LOCAL_WRITE)
                MemoryCopies.copy(buffer, offset + done, region.segment, inRegion, step);
            else MemoryCopies.copy(region.segment, inRegion, buffer, offset + done, step);
            done += step;
        }
        return true;
    }
}

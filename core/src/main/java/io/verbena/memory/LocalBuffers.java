package io.verbena.memory;

import io.verbena.base.Access;
import io.verbena.internal.access.InternalAccess;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A node's registered local memory, looked up by address. Thread-safe, and a lookup takes no lock. */
final class LocalBuffers {
    static final class Buffer {
        final Region region;
        final RegionHandle handle;
        final long start;
        final long end;
        private volatile boolean isOpen = true;

        private Buffer(Region region) {
            this.region = region;
            this.handle = InternalAccess.handle(region);
            this.start = region.segment().address();
            this.end = start + region.size();
        }

        private boolean covers(long address, long length) {
            return address >= start && length <= end - address && isOpen;
        }
    }

    /** Looks up buffers for one thread, and caches the last result. */
    final class Finder {
        private final boolean writes;
        private Buffer last = own;

        private Finder(boolean writes) {
            this.writes = writes;
        }

        /** The buffer that holds the whole range. Throws if there is none. */
        Buffer find(MemorySegment segment, long offset, long length) {
            Objects.checkFromIndexSize(offset, length, segment.byteSize());
            if (!segment.isNative() || !segment.scope().isAlive() || (writes && segment.isReadOnly()))
                throw unusable(segment, length);
            Buffer buffer = last;
            return buffer.covers(segment.address() + offset, length) ? buffer : search(segment, offset, length);
        }

        /** Whether {@link #find} would succeed, for a range that lies in the segment. */
        boolean holds(MemorySegment segment, long offset, long length) {
            if (!segment.isNative() || !segment.scope().isAlive() || (writes && segment.isReadOnly())) return false;
            long address = segment.address() + offset;
            return last.covers(address, length) || covering(writes ? writable : readable, address, length) != null;
        }

        private Buffer search(MemorySegment segment, long offset, long length) {
            Buffer found = covering(writes ? writable : readable, segment.address() + offset, length);
            if (found == null) throw unusable(segment, length);
            last = found;
            return found;
        }

        private RuntimeException unusable(MemorySegment segment, long length) {
            if (!own.isOpen) return new IllegalStateException("This node is closed.");
            if (!segment.scope().isAlive()) return new IllegalStateException("This segment has been freed.");
            if (writes && segment.isReadOnly())
                return new IllegalArgumentException("A read cannot land in a read-only segment.");
            return new IllegalArgumentException(
                    "These %d local bytes are not in one registered buffer. Use the node's region, allocateBuffer or register."
                            .formatted(length));
        }
    }

    private final ProtectionDomain domain;
    private final Buffer own;
    private final List<Buffer> all = new ArrayList<>();

    // Sorted by start. Nested buffers are left out, so the last buffer to start before an address reaches furthest.
    private volatile Buffer[] readable = {};
    private volatile Buffer[] writable = {};

    LocalBuffers(Region region) {
        this.domain = region.domain();
        this.own = new Buffer(region);
        add(own);
    }

    Finder newFinder(boolean writes) {
        return new Finder(writes);
    }

    private static @Nullable Buffer covering(Buffer[] index, long address, long length) {
        int low = 0;
        for (int high = index.length; high - low > 1; ) {
            int middle = (low + high) >>> 1;
            if (index[middle].start <= address) low = middle;
            else high = middle;
        }
        return index.length > 0 && index[low].covers(address, length) ? index[low] : null;
    }

    synchronized MemorySegment allocate(long bytes) {
        return add(new Buffer(domain.allocate(bytes, Access.LOCAL_WRITE)))
                .region
                .segment();
    }

    /** Returns false if the segment already lies within a buffer. */
    synchronized boolean register(MemorySegment segment) {
        boolean isReadOnly = segment.isReadOnly();
        if (segment.isNative()
                && covering(isReadOnly ? readable : writable, segment.address(), segment.byteSize()) != null)
            return false;
        add(new Buffer(isReadOnly ? domain.register(segment) : domain.register(segment, Access.LOCAL_WRITE)));
        return true;
    }

    /** Returns false unless exactly this range had been registered or allocated. */
    synchronized boolean release(MemorySegment segment) {
        for (Buffer buffer : all.subList(1, all.size())) {
            if (buffer.start != segment.address() || buffer.region.size() != segment.byteSize()) continue;
            buffer.isOpen = false;
            all.remove(buffer);
            reindex();
            buffer.region.close();
            return true;
        }
        return false;
    }

    private Buffer add(Buffer buffer) {
        all.add(buffer);
        reindex();
        return buffer;
    }

    private void reindex() {
        readable = indexOf(all.stream());
        writable = indexOf(all.stream().filter(buffer -> buffer.region.access().contains(Access.LOCAL_WRITE)));
    }

    private static Buffer[] indexOf(Stream<Buffer> buffers) {
        List<Buffer> outermost = new ArrayList<>();
        buffers.sorted(Comparator.<Buffer>comparingLong(buffer -> buffer.start)
                        .thenComparingLong(buffer -> -buffer.end))
                .forEachOrdered(buffer -> {
                    if (outermost.isEmpty() || buffer.end > outermost.getLast().end) outermost.add(buffer);
                });
        return outermost.toArray(Buffer[]::new);
    }

    /** Closes the node's region too. */
    synchronized void close() {
        all.forEach(buffer -> buffer.isOpen = false);
        all.forEach(buffer -> buffer.region.close());
    }
}

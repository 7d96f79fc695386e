package io.verbena.provider.shm;

import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.util.LongMap;
import io.verbena.provider.soft.SoftRegion;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The memory files of one peer that this device has mapped or requested. A peer never reuses a file's id. */
final class ImportedRegions {
    static final Import NONE = new Import(0);

    static final class Import {
        final long id;

        private @Nullable MemoryMapping mapping;
        private long size;
        private boolean isWritable;
        /** The address is 0 until the file arrives, and is set to 0 again before the file is unmapped. */
        private volatile long address;

        private Import(long id) {
            this.id = id;
        }

        /** If true, the mapping lasts until the caller releases its worker's lock. */
        boolean isMapped() {
            return address != 0;
        }

        /** Requires {@link #isMapped}. A store to a file that is not writable would crash the JVM. */
        boolean isWritable() {
            return isWritable;
        }

        /** Returns 0 unless the range is mapped. The mapping lasts until the caller releases its worker's lock. */
        long addressOf(long offset, long length) {
            long start = address;
            return start != 0 && SoftRegion.contains(0, size, offset, length) ? start + offset : 0;
        }
    }

    private final LongMap<Import> byId = new LongMap<>();
    private final PeerLink link;

    ImportedRegions(PeerLink link) {
        this.link = link;
    }

    Import find(long memoryId) {
        return Objects.requireNonNullElse(byId.get(memoryId), NONE);
    }

    Import findOrRequest(long memoryId) {
        Import known = byId.get(memoryId);
        if (known != null) return known;
        var requested = new Import(memoryId);
        if (!byId.add(memoryId, requested)) return NONE;
        link.send(SocketMessage.REQUEST_MEMORY, memoryId, 0, null);
        return requested;
    }

    /** Returns false if the file was not requested, or has already arrived. */
    boolean add(long memoryId, MemoryMapping mapping) {
        Import requested = byId.get(memoryId);
        if (requested == null || requested.mapping != null) return false;
        requested.mapping = mapping;
        requested.size = mapping.segment().byteSize();
        requested.isWritable = !mapping.segment().isReadOnly();
        requested.address = mapping.segment().address();
        return true;
    }

    void unmap(long memoryId, Runnable quiesce) {
        Import removed = byId.remove(memoryId);
        if (removed != null && removed.mapping != null) unmap(List.of(removed), quiesce);
    }

    void unmapAll(Runnable quiesce) {
        unmap(byId.values(), quiesce);
    }

    private static void unmap(List<Import> imports, Runnable quiesce) {
        for (Import removed : imports) removed.address = 0;
        quiesce.run();
        for (Import removed : imports) {
            if (removed.mapping != null) removed.mapping.close();
        }
    }
}

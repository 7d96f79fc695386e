package io.verbena.provider.shm;

import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.util.LongMap;
import io.verbena.provider.soft.SoftRegion;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The memory files of one peer that have been mapped here, or asked for. A peer never uses an id twice. */
final class ImportedRegions {
    static final Import NONE = new Import(0);

    static final class Import {
        final long id;

        private @Nullable MemoryMapping mapping;
        private long size;
        /** 0 until the file has come, and again before it goes. */
        private volatile long address;

        private Import(long id) {
            this.id = id;
        }

        /** 0 unless the range is mapped. It stays so until the caller lets go of its worker's lock. */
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

    Import findOrAsk(long memoryId) {
        Import known = byId.get(memoryId);
        if (known != null) return known;
        var asked = new Import(memoryId);
        if (!byId.add(memoryId, asked)) return NONE;
        link.send(SocketMessage.WANT_MEMORY, memoryId, 0, null);
        return asked;
    }

    /** Returns false if the file was not asked for. */
    boolean add(long memoryId, MemoryMapping mapping) {
        Import asked = byId.get(memoryId);
        if (asked == null || asked.mapping != null) return false;
        asked.mapping = mapping;
        asked.size = mapping.segment().byteSize();
        asked.address = mapping.segment().address();
        return true;
    }

    void forget(long memoryId, Runnable quiesce) {
        Import removed = byId.remove(memoryId);
        if (removed != null && removed.mapping != null) unmap(List.of(removed), quiesce);
    }

    void forgetAll(Runnable quiesce) {
        unmap(byId.values(), quiesce);
    }

    private static void unmap(List<Import> imports, Runnable quiesce) {
        for (Import gone : imports) gone.address = 0;
        quiesce.run();
        for (Import gone : imports) {
            if (gone.mapping != null) gone.mapping.close();
        }
    }
}

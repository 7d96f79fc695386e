package io.verbena.shm;

import io.verbena.linux.Mapping;
import io.verbena.spi.LongMap;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The memory files of one peer that have been mapped here, or asked for. */
final class Imports {
    private static final class Import {
        volatile @Nullable MemorySegment segment;

        @Nullable
        Mapping mapping;
    }

    private final LongMap<Import> byId = new LongMap<>();
    private final Link link;

    Imports(Link link) {
        this.link = link;
    }

    /** Returns null until the file has come. Hold a worker's lock while using the segment. */
    @Nullable
    MemorySegment findOrAsk(long memoryId) {
        Import known = byId.get(memoryId);
        if (known != null) return known.segment;
        if (byId.add(memoryId, new Import())) link.send(Control.WANT_MEMORY, memoryId, 0, null);
        return null;
    }

    /** Returns false if the file was not asked for. */
    boolean add(long memoryId, Mapping mapping) {
        Import asked = byId.get(memoryId);
        if (asked == null || asked.mapping != null) return false;
        asked.mapping = mapping;
        asked.segment = mapping.segment();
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
        for (Import gone : imports) gone.segment = null;
        quiesce.run();
        for (Import gone : imports) {
            if (gone.mapping != null) gone.mapping.close();
        }
    }
}

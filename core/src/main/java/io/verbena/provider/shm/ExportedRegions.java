package io.verbena.provider.shm;

import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.NativeMemory;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Publishes the regions that peers may access directly, and sends their memory files on request. Thread-safe. */
final class ExportedRegions {
    private static final class Export {
        final long id;
        final NativeMemory memory;
        final Set<PeerLink> importers = new HashSet<>();
        /** Whether the region that first published the memory lets peers change it. */
        final boolean isChangedByPeers;

        int regions;

        /** The same memory under another id, for the keys that only read. It lasts as long as this export. */
        @Nullable
        Export readOnlyView;

        /** What the importers of a read-only view get in place of the memory's own file. */
        @Nullable
        FileDescriptorHandle readOnlyFile;

        Export(long id, NativeMemory memory, boolean isChangedByPeers) {
            this.id = id;
            this.memory = memory;
            this.isChangedByPeers = isChangedByPeers;
        }
    }

    private final IdentityHashMap<NativeMemory, Export> byMemory = new IdentityHashMap<>();
    private final Map<Long, Export> byId = new HashMap<>();
    private final BitSet usedEntries = new BitSet();
    private final DeviceDirectory directory;
    private long lastId;

    ExportedRegions(DeviceDirectory directory) {
        this.directory = directory;
    }

    synchronized boolean hasRoomFor(int key) {
        return !usedEntries.get(DeviceDirectory.entryIndex(key));
    }

    /**
     * Returns the action that withdraws the region.
     *
     * <p>A direct WRITE can still land after its key has been revoked, which is harmless only if the memory is freed
     * with the key. A slice's memory outlives its key, so peers may only READ a slice directly: a READ checks the key
     * afterwards. If other keys let peers change the memory, the holder of a key that only reads gets a file that it
     * cannot map writable.
     */
    synchronized Runnable publish(SoftRegion region, NativeMemory memory, boolean ownsMemory) {
        int rights = region.rights & (ownsMemory ? AccessFlags.ANY_REMOTE : AccessFlags.REMOTE_READ);
        if (rights == AccessFlags.NONE || memory.file() == null) return () -> {};
        boolean onlyReads = rights == AccessFlags.REMOTE_READ;
        Export export = byMemory.computeIfAbsent(memory, _ -> new Export(++lastId, memory, !onlyReads));
        Export shown = onlyReads && export.isChangedByPeers ? readOnlyViewOf(export) : export;
        if (shown == null) return () -> {};
        export.regions++;
        byId.put(export.id, export);
        usedEntries.set(DeviceDirectory.entryIndex(region.key));
        directory.publish(
                region, rights, shown.id, region.address - memory.segment().address());
        return () -> withdraw(region.key, export);
    }

    /** Returns null if the file cannot be opened again. The owner then serves the READs, which is only slower. */
    private @Nullable Export readOnlyViewOf(Export export) {
        if (export.readOnlyView != null) return export.readOnlyView;
        var view = new Export(++lastId, export.memory, false);
        try {
            view.readOnlyFile = MemoryMapping.reopenReadOnly(Objects.requireNonNull(export.memory.file()));
        } catch (SystemCallException _) {
            return null;
        }
        byId.put(view.id, view);
        export.readOnlyView = view;
        return view;
    }

    private synchronized void withdraw(int key, Export export) {
        directory.withdraw(key);
        usedEntries.clear(DeviceDirectory.entryIndex(key));
        if (--export.regions > 0) return;
        byMemory.remove(export.memory);
        revoke(export);
        if (export.readOnlyView != null) revoke(export.readOnlyView);
    }

    private void revoke(Export export) {
        byId.remove(export.id);
        for (PeerLink importer : export.importers) importer.mappedByPeer.revoke(export.id);
        if (export.readOnlyFile != null) export.readOnlyFile.close();
    }

    synchronized void sendFile(long memoryId, PeerLink link) {
        Export export = byId.get(memoryId);
        if (export == null) {
            link.mappedByPeer.revoke(memoryId);
        } else if (export.importers.add(link)) {
            if (export.readOnlyFile != null) link.send(SocketMessage.MEMORY, memoryId, 1, export.readOnlyFile);
            else link.send(SocketMessage.MEMORY, memoryId, 0, export.memory.file());
        }
    }

    synchronized void removeImporter(PeerLink link) {
        for (Export export : byId.values()) export.importers.remove(link);
    }
}

package io.verbena.provider.shm;

import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.NativeMemory;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;

/** Publishes the regions that peers may access directly, and sends their memory files on request. Thread-safe. */
final class ExportedRegions {
    private static final class Export {
        final long id;
        final NativeMemory memory;
        final Set<PeerLink> importers = new HashSet<>();
        int regions;

        Export(long id, NativeMemory memory) {
            this.id = id;
            this.memory = memory;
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
     * afterwards.
     */
    synchronized Runnable publish(SoftRegion region, NativeMemory memory, boolean ownsMemory) {
        int rights = region.rights & (ownsMemory ? AccessFlags.ANY_REMOTE : AccessFlags.REMOTE_READ);
        if (rights == AccessFlags.NONE || memory.file() == null) return () -> {};
        Export export = byMemory.computeIfAbsent(memory, _ -> new Export(++lastId, memory));
        export.regions++;
        byId.put(export.id, export);
        usedEntries.set(DeviceDirectory.entryIndex(region.key));
        directory.publish(
                region, rights, export.id, region.address - memory.segment().address());
        return () -> withdraw(region.key, export);
    }

    private synchronized void withdraw(int key, Export export) {
        directory.withdraw(key);
        usedEntries.clear(DeviceDirectory.entryIndex(key));
        if (--export.regions > 0) return;
        byMemory.remove(export.memory);
        byId.remove(export.id);
        for (PeerLink importer : export.importers) importer.mappedByPeer.revoke(export.id);
    }

    synchronized void sendFile(long memoryId, PeerLink link) {
        Export export = byId.get(memoryId);
        if (export == null) {
            link.mappedByPeer.revoke(memoryId);
        } else if (export.importers.add(link)) {
            link.send(SocketMessage.MEMORY, memoryId, 0, export.memory.file());
        }
    }

    synchronized void removeImporter(PeerLink link) {
        for (Export export : byId.values()) export.importers.remove(link);
    }
}

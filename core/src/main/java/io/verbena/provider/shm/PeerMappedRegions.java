package io.verbena.provider.shm;

import io.verbena.internal.util.LongMap;
import io.verbena.provider.soft.SoftRegion;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The memory files of this device that one peer has mapped. A SEND from such a file goes by reference: its record holds
 * only the address of the data. Until the peer confirms a mapping the data goes through the ring, so a peer that cannot
 * map the file loses nothing.
 */
final class PeerMappedRegions {

    private final LongMap<AtomicBoolean> isMapped = new LongMap<>();
    private final PeerLink link;

    PeerMappedRegions(PeerLink link) {
        this.link = link;
    }

    /** Whether the peer can read all of this region. The first call for a memory file offers the file to the peer. */
    boolean covers(SoftRegion region, DeviceDirectory own) {
        if (!own.isStillPublished(region.key)) return false;
        long memoryId = own.memoryOf(region.key);
        AtomicBoolean known = isMapped.get(memoryId);
        if (known != null) return known.get();
        if (isMapped.add(memoryId, new AtomicBoolean())) link.send(SocketMessage.OFFER_MEMORY, memoryId, 0, null);
        return false;
    }

    void onMapped(long memoryId) {
        AtomicBoolean offered = isMapped.get(memoryId);
        if (offered != null) offered.set(true);
    }

    /** Tells the peer to unmap a deregistered file, whether it mapped the file for SENDs or for direct access. */
    void revoke(long memoryId) {
        isMapped.remove(memoryId);
        link.send(SocketMessage.UNMAP_MEMORY, memoryId, 0, null);
    }
}

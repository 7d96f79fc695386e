package io.verbena.provider.shm;

import io.verbena.internal.util.LongMap;
import io.verbena.provider.soft.SoftRegion;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The memory files of this device that one peer has mapped, so that a SEND from them need only say where its bytes lie.
 * Until the peer confirms a file, they go through the ring, so a peer that cannot map it loses nothing.
 */
final class PeerMappedRegions {

    private final LongMap<AtomicBoolean> isMapped = new LongMap<>();
    private final PeerLink link;

    PeerMappedRegions(PeerLink link) {
        this.link = link;
    }

    /** Whether the peer can read all of this region. The first look at a memory file offers it. */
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

    /** The file is no longer registered. The peer is told, whether it has it by a loan or for direct access. */
    void revoke(long memoryId) {
        isMapped.remove(memoryId);
        link.send(SocketMessage.UNMAP_MEMORY, memoryId, 0, null);
    }
}

package io.verbena.verbs;

import io.verbena.base.Access;
import io.verbena.provider.spi.NativeMemory;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A range of memory and all the regions, on any device, that register it. The first region owns the memory, which is
 * released only after every region has closed. Take this monitor before any device's monitor.
 */
final class RegionMemory {
    final NativeMemory memory;

    private final SequencedSet<Region> regions = new LinkedHashSet<>();
    private @Nullable Region owner;
    private boolean released;

    RegionMemory(NativeMemory memory) {
        this.memory = memory;
    }

    synchronized Region register(ProtectionDomain domain, long offset, long bytes, Set<Access> access) {
        if (owner != null) owner.entry.checkOpen();
        if (memory.segment().isReadOnly() && access.contains(Access.LOCAL_WRITE)) {
            throw new IllegalArgumentException("This memory is read-only. Register it without LOCAL_WRITE.");
        }
        Region region = domain.device.resources.create(
                OpenResources.Kind.REGION,
                List.of(domain.entry),
                entry -> new Region(domain, entry, this, offset, bytes, access));
        if (owner == null) owner = region;
        regions.add(region);
        return region;
    }

    synchronized boolean hasOwner() {
        return owner != null;
    }

    @SuppressWarnings("ReferenceEquality")
    synchronized void close(Region region) {
        for (Region closing : region == owner ? List.copyOf(regions.reversed()) : List.of(region)) {
            closing.deregister();
            regions.remove(closing);
        }
        if (region != owner || released) return;
        try {
            memory.release();
            released = true;
        } catch (IllegalStateException inUse) {
            throw new IllegalStateException(
                    "The region's keys are revoked, but its memory cannot be freed while a channel, a native call or"
                            + " another registration uses its segment. End that use, and close the region again.",
                    inUse);
        }
    }
}

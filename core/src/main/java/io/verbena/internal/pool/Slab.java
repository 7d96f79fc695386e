package io.verbena.internal.pool;

import io.verbena.base.Access;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One allocation of pool memory, registered with each device when that device first needs it. Thread-safe. */
final class Slab {
    record Registration(Region region, RemoteRegion remote) {}

    final MemorySegment segment;

    private final Region owner;
    private volatile @Nullable Registration[] byAdapter;

    Slab(Adapter allocatingAdapter, Region owner) {
        this.owner = owner;
        this.segment = owner.segment();
        this.byAdapter = with(new Registration[0], allocatingAdapter, owner);
    }

    /** A slab holds many peers' data, so only peers that could map the slab anyway get remote access. */
    static Access[] accessOn(Adapter adapter, boolean isWritable) {
        List<Access> access = new ArrayList<>();
        if (isWritable) access.add(Access.LOCAL_WRITE);
        // The kernel pins a region that windows can be bound to for writing.
        if (isWritable && adapter.hasSlowControlCalls) access.add(Access.MW_BIND);
        if (adapter.sharesMemoryWithPeers()) access.add(Access.REMOTE_READ);
        return access.toArray(Access[]::new);
    }

    boolean isOn(Adapter adapter) {
        @Nullable Registration[] known = byAdapter;
        return adapter.index < known.length && known[adapter.index] != null;
    }

    Registration on(Adapter adapter) {
        @Nullable Registration[] known = byAdapter;
        Registration registration = adapter.index < known.length ? known[adapter.index] : null;
        return registration != null ? registration : register(adapter);
    }

    private Registration register(Adapter adapter) {
        while (!isOn(adapter)) attemptRegistration(adapter);
        return on(adapter);
    }

    /** See {@link Adapter#tryPin}. */
    synchronized void attemptRegistration(Adapter adapter) {
        if (isOn(adapter)) return;
        Access[] access = accessOn(adapter, owner.access().contains(Access.LOCAL_WRITE));
        Region region = adapter.tryPin(() -> adapter.domain.register(owner, 0, segment.byteSize(), access));
        if (region != null) byAdapter = with(byAdapter, adapter, region);
    }

    private static @Nullable Registration[] with(@Nullable Registration[] known, Adapter adapter, Region region) {
        @Nullable Registration[] grown = Arrays.copyOf(known, Math.max(known.length, adapter.index + 1));
        grown[adapter.index] = new Registration(region, region.remote());
        return grown;
    }

    void free() {
        try {
            owner.close();
        } catch (IllegalStateException stillInUse) {
            System.getLogger(Slab.class.getName())
                    .log(Level.WARNING, "A lease's memory is in use after its release, and stays mapped", stillInUse);
        }
    }
}

package io.verbena.base;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** An entry of a port's GID table. A RoCE port has an entry for each of its IP addresses and RoCE versions. */
public final class GidEntry {
    private final int index;
    private final Gid gid;
    private final Fabric fabric;
    private final @Nullable String networkInterface;

    private GidEntry(int index, Gid gid, Fabric fabric, @Nullable String networkInterface) {
        this.index = index;
        this.gid = gid;
        this.fabric = fabric;
        this.networkInterface = networkInterface;
    }

    public static GidEntry of(int index, Gid gid, Fabric fabric, @Nullable String networkInterface) {
        return new GidEntry(index, gid, fabric, networkInterface);
    }

    public int index() {
        return index;
    }

    public Gid gid() {
        return gid;
    }

    public Fabric fabric() {
        return fabric;
    }

    /** Returns the name of the network interface that has this address. Only RoCE and iWARP entries have an interface. */
    public Optional<String> networkInterface() {
        return Optional.ofNullable(networkInterface);
    }

    @Override
    public String toString() {
        return "GID " + index + " (" + gid + ", " + fabric + ")";
    }
}

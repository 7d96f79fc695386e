package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Port;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import io.verbena.provider.ibverbs.StructLayouts.GidSlot;
import io.verbena.provider.ibverbs.StructLayouts.PortAttributes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** Queries a device's ports and their GID tables. */
record PortQueries(LibIbverbs library, String device, long context, boolean isIwarp, int count) {
    static final int GRH_REQUIRED = 1;

    /** Larger than {@code ibv_port_attr}, because that struct has grown before and may grow again. */
    private static final long PORT_ATTRIBUTES_BYTES = 256;

    private static final int ETHERNET = 2;
    private static final List<Fabric> FABRICS = List.of(Fabric.INFINIBAND, Fabric.ROCE_V1, Fabric.ROCE_V2);
    /** A route has only eight bits for the GID index. */
    private static final int USABLE_GIDS = 256;

    List<Port> query() {
        return IntStream.rangeClosed(1, count).mapToObj(this::query).toList();
    }

    long maxMessageBytes() {
        try (Arena arena = Arena.ofConfined()) {
            return Integer.toUnsignedLong(attributes(1, arena).get(JAVA_INT, PortAttributes.MAX_MESSAGE_BYTES));
        }
    }

    private Port query(int port) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = attributes(port, arena);
            boolean isEthernet = attributes.get(JAVA_BYTE, PortAttributes.LINK_LAYER) == ETHERNET;
            PortState state = switch (attributes.get(JAVA_INT, PortAttributes.STATE)) {
                case 2 -> PortState.INITIALIZING;
                case 3 -> PortState.ARMED;
                case 4, 5 -> PortState.ACTIVE;
                default -> PortState.DOWN;
            };
            MemorySegment slot = arena.allocate(GidSlot.SIZE, 8);
            List<GidEntry> gids = IntStream.range(
                            0, Math.min(attributes.get(JAVA_INT, PortAttributes.GID_TABLE_LENGTH), USABLE_GIDS))
                    .mapToObj(index -> gid(port, index, isEthernet, slot))
                    .flatMap(Optional::stream)
                    .toList();
            Port described = Port.of(
                    port,
                    state,
                    isEthernet ? LinkLayer.ETHERNET : LinkLayer.INFINIBAND,
                    AttributeCodec.mtuOf(attributes.get(JAVA_INT, PortAttributes.ACTIVE_MTU)),
                    attributes.get(JAVA_CHAR, PortAttributes.LID),
                    isIwarp ? ipAddresses(port) : gids);
            boolean isGlobal = !isEthernet && (attributes.get(JAVA_BYTE, PortAttributes.FLAGS) & GRH_REQUIRED) != 0;
            return isGlobal ? described.requiringGlobalRoute() : described;
        }
    }

    /** The only GID of an iWARP port is its MAC address. A peer reaches it by the addresses of its network interface. */
    private List<GidEntry> ipAddresses(int port) {
        try {
            String name = SysFs.gidAttribute(device, port, "ndevs", 0).orElse(null);
            NetworkInterface found = name == null ? null : NetworkInterface.getByName(name);
            List<InetAddress> all = found == null
                    ? List.of()
                    : found.inetAddresses().limit(USABLE_GIDS).toList();
            return IntStream.range(0, all.size())
                    .mapToObj(index -> GidEntry.of(index, Gid.of(all.get(index)), Fabric.IWARP, name))
                    .toList();
        } catch (SocketException failure) {
            throw new RdmaException(
                    RdmaException.Kind.FAILED,
                    "Cannot list the addresses of %s (%s).".formatted(device, failure.getMessage()),
                    failure);
        }
    }

    private MemorySegment attributes(int port, Arena arena) {
        MemorySegment attributes = arena.allocate(PORT_ATTRIBUTES_BYTES, 8);
        library.run("ibv_query_port", context, port, attributes.address(), 0);
        return attributes;
    }

    private Optional<GidEntry> gid(int port, int index, boolean isEthernet, MemorySegment slot) {
        boolean reportsType = library.has("_ibv_query_gid_ex");
        MemorySegment query = library.function(reportsType ? "_ibv_query_gid_ex" : "ibv_query_gid");
        if ((int) LibIbverbs.call(query, context, port, index, slot.address(), 0, GidSlot.SIZE) != 0)
            return Optional.empty();
        Gid gid = Gid.fromBytes(slot.asSlice(0, Gid.BYTES).toArray(JAVA_BYTE));
        // An empty slot is zeros, or on InfiniBand the subnet prefix alone.
        if (gid.low() == 0 && (gid.high() == 0 || !isEthernet)) return Optional.empty();
        int type = reportsType
                ? slot.get(JAVA_INT, GidSlot.TYPE)
                : !isEthernet
                        ? 0
                        : SysFs.gidAttribute(device, port, "types", index)
                                        .orElse("")
                                        .contains("v2")
                                ? 2
                                : 1;
        if (type < 0 || type >= FABRICS.size()) return Optional.empty();
        return Optional.of(GidEntry.of(
                index,
                gid,
                FABRICS.get(type),
                SysFs.gidAttribute(device, port, "ndevs", index).orElse(null)));
    }
}

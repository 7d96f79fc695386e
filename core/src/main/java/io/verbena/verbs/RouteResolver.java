package io.verbena.verbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Port;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;

/** Builds the route to a peer or to a datagram's sender, and checks routes against a device's ports. */
final class RouteResolver {
    private static final int IPV4_HEADER = 20;

    private RouteResolver() {}

    static Port port(Device device, int number) {
        List<Port> ports = device.ports();
        if (number <= ports.size()) return ports.get(number - 1);
        throw new IllegalArgumentException("%s has no port %d. It has %s.".formatted(device.name(), number, ports));
    }

    static void check(Device device, Route route) {
        Port port = port(device, route.port());
        if (route.destinationGid().filter(gid -> !gid.equals(Gid.ZERO)).isEmpty()) {
            if (port.linkLayer() == LinkLayer.INFINIBAND && !port.requiresGlobalRoute()) return;
            Object where = port.requiresGlobalRoute() ? "a port that requires a global route header" : port.linkLayer();
            throw new IllegalArgumentException(
                    "On %s a route needs the peer's GID, and this has none: %s.".formatted(where, route));
        }
        if (port.gids().stream().noneMatch(entry -> entry.index() == route.sourceGidIndex())) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "%s port %d has no GID at index %d; its address may have gone. Choose the path again, from %s."
                            .formatted(device.name(), port.number(), route.sourceGidIndex(), port.gids()));
        }
    }

    static Route toPeer(QueuePairAddress peer, LocalPath from, QueuePairOptions options) {
        LinkLayer linkLayer = from.port().linkLayer();
        if (peer.linkLayer() != linkLayer) {
            throw new IllegalArgumentException(
                    "The peer is on %s, and this queue pair on %s. Open the same kind of device at both ends."
                            .formatted(peer.linkLayer(), linkLayer));
        }
        boolean isLidEnough = linkLayer == LinkLayer.INFINIBAND
                && !from.port().requiresGlobalRoute()
                && !peer.requiresGlobalRoute()
                && (peer.gid().equals(Gid.ZERO)
                        || peer.gid().high() == from.gid().gid().high());
        return Route.builder()
                .port(from.port().number())
                .sourceGidIndex(from.gid().index())
                .destinationLid(peer.lid())
                .destinationGid(isLidEnough ? null : peer.gid())
                .serviceLevel(options.serviceLevel())
                .hopLimit(options.hopLimit())
                .trafficClass(options.trafficClass())
                .flowLabel(options.flowLabel())
                .build();
    }

    /** Returns the route to a datagram's sender. The header is IPv6, or IPv4 after 20 undefined bytes. */
    static Route toSender(Completion received, MemorySegment header, Port port, LocalPath preferred, int hopLimit) {
        Route.Builder route = Route.builder()
                .port(port.number())
                .destinationLid(received.sourceLid())
                .serviceLevel(received.serviceLevel())
                .hopLimit(hopLimit);
        if (!received.hasGlobalRouteHeader()) return route.build();
        ByteBuffer bytes = ByteBuffer.wrap(header.toArray(JAVA_BYTE));
        Gid local;
        if (port.linkLayer() == LinkLayer.ETHERNET && isIpv4(bytes)) {
            route.trafficClass(Byte.toUnsignedInt(bytes.get(IPV4_HEADER + 1)));
            route.destinationGid(ipv4(bytes.getInt(IPV4_HEADER + 12)));
            local = ipv4(bytes.getInt(IPV4_HEADER + 16));
        } else {
            route.trafficClass((bytes.getInt(0) >>> 20) & 0xFF).flowLabel(bytes.getInt(0) & 0xF_FFFF);
            route.destinationGid(Gid.of(bytes.getLong(8), bytes.getLong(16)));
            local = Gid.of(bytes.getLong(24), bytes.getLong(32));
        }
        int index = port.gids().stream()
                .filter(entry -> entry.gid().equals(local)
                        && entry.fabric() == preferred.gid().fabric())
                .mapToInt(GidEntry::index)
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException(
                        "These 40 bytes are not the header of a datagram to this port: they name %s. Pass the start of the receive's buffer."
                                .formatted(local)));
        return route.sourceGidIndex(index).build();
    }

    /** The undefined bytes may happen to look like an IPv6 header. In that case the IPv4 checksum decides. */
    private static boolean isIpv4(ByteBuffer header) {
        if (header.get(IPV4_HEADER) != 0x45) return false;
        if ((header.get(0) & 0xF0) != 0x60) return true;
        int sum = 0;
        for (int i = 0; i < IPV4_HEADER; i += 2) sum += header.getChar(IPV4_HEADER + i);
        return sum % 0xFFFF == 0;
    }

    private static Gid ipv4(int address) {
        return Gid.of(0, 0xFFFFL << 32 | Integer.toUnsignedLong(address));
    }
}

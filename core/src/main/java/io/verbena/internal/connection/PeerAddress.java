package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;

/**
 * Where an endpoint waits. Big-endian: version (1 byte), identity (16), place (8), the number of doors (1), and for
 * each its kind (1), its length (1) and a queue pair address. Unknown kinds, and bytes after the last, are skipped.
 *
 * @param place see {@link Platform#place}
 */
public record PeerAddress(UUID identity, long place, List<Door> doors) {
    /** The UD queue pair at which it waits on one device. */
    public record Door(Adapter.Kind kind, QueuePairAddress welcome) {
        /** A NIC and {@code udp} speak the same protocol. */
        public boolean suits(Adapter.Kind own) {
            return own == kind || (own != Adapter.Kind.SHM && kind != Adapter.Kind.SHM);
        }
    }

    static final int MAX_DOORS = 64;

    private static final byte VERSION = 1;
    private static final int HEADER_BYTES = 26;
    /** The positions are on the wire. */
    private static final List<Adapter.Kind> KINDS = List.of(Adapter.Kind.SHM, Adapter.Kind.NIC, Adapter.Kind.UDP);

    public byte[] toBytes() {
        ByteBuffer target = ByteBuffer.allocate(HEADER_BYTES + doors.size() * (2 + QueuePairAddress.BYTES))
                .put(VERSION)
                .putLong(identity.getMostSignificantBits())
                .putLong(identity.getLeastSignificantBits())
                .putLong(place)
                .put((byte) doors.size());
        for (Door door : doors) {
            target.put((byte) KINDS.indexOf(door.kind))
                    .put((byte) QueuePairAddress.BYTES)
                    .put(door.welcome.toBytes());
        }
        return target.array();
    }

    /** Throws {@link IllegalArgumentException} for anything but what {@link #toBytes} wrote. */
    public static PeerAddress fromBytes(byte[] bytes) {
        try {
            ByteBuffer source = ByteBuffer.wrap(bytes);
            if (source.get() != VERSION) throw new IllegalArgumentException("it does not begin with version 1");
            var identity = new UUID(source.getLong(), source.getLong());
            long place = source.getLong();
            List<Door> doors = new ArrayList<>();
            for (int left = OptionChecks.check("its count", (int) source.get(), 1, MAX_DOORS); left > 0; left--) {
                int kind = Byte.toUnsignedInt(source.get());
                byte[] welcome = new byte[Byte.toUnsignedInt(source.get())];
                source.get(welcome);
                if (kind < KINDS.size()) doors.add(new Door(KINDS.get(kind), QueuePairAddress.fromBytes(welcome)));
            }
            return new PeerAddress(identity, place, List.copyOf(doors));
        } catch (BufferUnderflowException | IllegalArgumentException wrong) {
            throw new IllegalArgumentException(
                    "This is not an endpoint's address (%s). Pass the whole of what the endpoint gave."
                            .formatted(Objects.requireNonNullElse(wrong.getMessage(), "it is cut short")),
                    wrong);
        }
    }

    /**
     * The device from which one of its doors is reached: {@code adapter}, or for plain {@code udp} that at the right address.
     *
     * @throws RdmaException whose message is why there is no way
     */
    public Adapter reach(Door door, Adapter adapter, ContextState contextState) {
        QueuePairAddress welcome = door.welcome;
        boolean isElsewhere = contextState.platform.isElsewhere(place);
        InetAddress remote = welcome.gid().toInetAddress();
        if (welcome.linkLayer() != adapter.path.port().linkLayer())
            throw barred("the peer is on " + welcome.linkLayer());
        if (adapter.kind == Adapter.Kind.SHM && isElsewhere)
            throw barred("the peer is on another host, or in another network namespace");
        if (door.kind == Adapter.Kind.UDP && remote.isLoopbackAddress() && isElsewhere) {
            throw barred(
                    "the peer waits only on its own loopback; connect by host and port, or give it VERBENA_LOCAL_ADDRESS");
        }
        try {
            return contextState.adapters.followsPeers(adapter)
                    ? contextState.adapters.udpAt(
                            contextState.platform.sockets().localAddressFor(remote))
                    : adapter;
        } catch (IOException | RdmaException failure) {
            throw barred("no way to " + welcome.gid() + ": " + failure.getMessage());
        }
    }

    private static RdmaException barred(String why) {
        return new RdmaException(RdmaException.Kind.UNAVAILABLE, why);
    }

    /** How messages name an endpoint. */
    public static String nameOf(UUID identity) {
        return "endpoint " + shortened(identity);
    }

    public static String shortened(UUID identity) {
        return identity.toString().substring(0, 8);
    }

    /** With only the doors of these kinds. */
    public PeerAddress only(Set<Adapter.Kind> kinds) {
        return new PeerAddress(
                identity,
                place,
                doors.stream().filter(door -> kinds.contains(door.kind)).toList());
    }
}

package io.verbena.internal.connection;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.QueuePairAddress;
import java.net.InetSocketAddress;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Where an endpoint takes calls. Big-endian: version (1 byte), identity (16), host id (8), the number of entries (1),
 * and for each its kind (1), its length (1) and a UD queue pair's address or, for TCP, an address and a port. Unknown
 * kinds, and bytes after the last entry, are skipped.
 *
 * @param tcp where it takes handshakes by TCP, if it does
 * @param hostId see {@link Platform#hostId}
 */
public record PeerAddress(
        UUID identity,
        long hostId,
        List<DeviceAddress> devices,
        @Nullable InetSocketAddress tcp) {
    static final int MAX_DEVICES = 64;

    /** The positions are on the wire. */
    static final List<Adapter.Kind> KINDS = List.of(Adapter.Kind.SHM, Adapter.Kind.NIC, Adapter.Kind.UDP);

    /** It is apart from the wire version, because control-plane records store addresses. */
    private static final byte VERSION = 1;

    private static final int HEADER_BYTES = 26;
    private static final byte TCP_KIND = 3;

    public PeerAddress(UUID identity, long hostId, List<DeviceAddress> devices) {
        this(identity, hostId, devices, null);
    }

    public byte[] toBytes() {
        int tcpBytes = tcp == null ? 0 : 2 + SocketAddresses.BYTES;
        ByteBuffer target = ByteBuffer.allocate(HEADER_BYTES + devices.size() * (2 + QueuePairAddress.BYTES) + tcpBytes)
                .put(VERSION)
                .putLong(identity.getMostSignificantBits())
                .putLong(identity.getLeastSignificantBits())
                .putLong(hostId)
                .put((byte) (devices.size() + (tcp == null ? 0 : 1)));
        for (DeviceAddress device : devices) {
            target.put((byte) KINDS.indexOf(device.kind()))
                    .put((byte) QueuePairAddress.BYTES)
                    .put(device.queuePair().toBytes());
        }
        if (tcp != null) target.put(TCP_KIND).put((byte) SocketAddresses.BYTES).put(SocketAddresses.toBytes(tcp));
        return target.array();
    }

    /** Throws {@link IllegalArgumentException} for anything but what {@link #toBytes} wrote. */
    public static PeerAddress fromBytes(byte[] bytes) {
        try {
            ByteBuffer source = ByteBuffer.wrap(bytes);
            if (source.get() != VERSION) throw new IllegalArgumentException("it does not begin with version 1");
            var identity = new UUID(source.getLong(), source.getLong());
            long hostId = source.getLong();
            List<DeviceAddress> devices = new ArrayList<>();
            InetSocketAddress tcp = null;
            for (int left = OptionChecks.check("its count", (int) source.get(), 1, MAX_DEVICES + 1); left > 0; left--) {
                int kind = Byte.toUnsignedInt(source.get());
                byte[] pair = new byte[Byte.toUnsignedInt(source.get())];
                source.get(pair);
                if (kind < KINDS.size())
                    devices.add(new DeviceAddress(KINDS.get(kind), QueuePairAddress.fromBytes(pair)));
                else if (kind == TCP_KIND) tcp = SocketAddresses.fromBytes(pair);
            }
            return new PeerAddress(identity, hostId, List.copyOf(devices), tcp);
        } catch (BufferUnderflowException | IllegalArgumentException wrong) {
            throw new IllegalArgumentException(
                    "This is not an endpoint's address (%s). Pass the whole of what the endpoint gave."
                            .formatted(Objects.requireNonNullElse(wrong.getMessage(), "it is cut short")),
                    wrong);
        }
    }

    /** Returns how messages name an endpoint. */
    public static String nameOf(UUID identity) {
        return "endpoint " + shortened(identity);
    }

    public static String shortened(UUID identity) {
        return identity.toString().substring(0, 8);
    }

    public List<Adapter.Kind> kinds() {
        return devices.stream().map(DeviceAddress::kind).toList();
    }

    /** Returns the address with only its devices of these kinds. */
    public PeerAddress only(Set<Adapter.Kind> kinds) {
        return new PeerAddress(
                identity,
                hostId,
                devices.stream().filter(device -> kinds.contains(device.kind())).toList(),
                kinds.contains(Adapter.Kind.TCP) ? tcp : null);
    }
}

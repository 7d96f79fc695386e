package io.verbena.internal.connection;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.QueuePairAddress;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;

/**
 * Where an endpoint takes datagrams. Big-endian: version (1 byte), identity (16), host id (8), the number of devices (1), and for
 * each its kind (1), its length (1) and a UD queue pair's address. Unknown kinds, and bytes after the last, are skipped.
 *
 * @param hostId see {@link Platform#hostId}
 */
public record PeerAddress(UUID identity, long hostId, List<DeviceAddress> devices) {
    static final int MAX_DEVICES = 64;

    /** The positions are on the wire. */
    static final List<Adapter.Kind> KINDS = List.of(Adapter.Kind.SHM, Adapter.Kind.NIC, Adapter.Kind.UDP);

    /** It is apart from the wire version, because control-plane records store addresses. */
    private static final byte VERSION = 1;

    private static final int HEADER_BYTES = 26;

    public byte[] toBytes() {
        ByteBuffer target = ByteBuffer.allocate(HEADER_BYTES + devices.size() * (2 + QueuePairAddress.BYTES))
                .put(VERSION)
                .putLong(identity.getMostSignificantBits())
                .putLong(identity.getLeastSignificantBits())
                .putLong(hostId)
                .put((byte) devices.size());
        for (DeviceAddress device : devices) {
            target.put((byte) KINDS.indexOf(device.kind()))
                    .put((byte) QueuePairAddress.BYTES)
                    .put(device.queuePair().toBytes());
        }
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
            for (int left = OptionChecks.check("its count", (int) source.get(), 1, MAX_DEVICES); left > 0; left--) {
                int kind = Byte.toUnsignedInt(source.get());
                byte[] pair = new byte[Byte.toUnsignedInt(source.get())];
                source.get(pair);
                if (kind < KINDS.size())
                    devices.add(new DeviceAddress(KINDS.get(kind), QueuePairAddress.fromBytes(pair)));
            }
            return new PeerAddress(identity, hostId, List.copyOf(devices));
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
                devices.stream().filter(device -> kinds.contains(device.kind())).toList());
    }
}

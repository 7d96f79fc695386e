package io.verbena.memory;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.Platform;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The control-plane record that a node publishes for {@link DeviceNegotiation}.
 *
 * @param hostId see {@link Platform#hostId}
 * @param address where other hosts may reach the node, if it knows
 * @param probes where node 0 takes probes, if they are needed
 * @param probed the best kind by which this node has reached node 0
 * @param settled the kind that the deployment uses
 * @param passedOver why the better kinds were not taken
 */
record NodeRecord(
        long hostId,
        Set<Adapter.Kind> kinds,
        @Nullable InetAddress address,
        @Nullable PeerAddress probes,
        Adapter.@Nullable Kind probed,
        Adapter.@Nullable Kind settled,
        List<String> passedOver) {
    static final String NAME = "node";

    private static final int HOST_ID = Membership.FIRST_OWN_FIELD;
    private static final int KINDS = HOST_ID + 1;
    private static final int ADDRESS = HOST_ID + 2;
    private static final int PROBES = HOST_ID + 3;
    private static final int PROBED = HOST_ID + 4;
    private static final int SETTLED = HOST_ID + 5;
    private static final int PASSED_OVER = HOST_ID + 6;
    private static final int MAX_TEXT_BYTES = 512;

    HandshakeFields toFields() {
        return HandshakeFields.NONE
                .with(HOST_ID, hostId)
                .with(KINDS, namesOf(kinds.stream()))
                .with(ADDRESS, address == null ? new byte[0] : address.getAddress())
                .with(PROBES, probes == null ? new byte[0] : probes.toBytes())
                .with(PROBED, namesOf(Stream.ofNullable(probed)))
                .with(SETTLED, namesOf(Stream.ofNullable(settled)))
                .with(PASSED_OVER, String.join("\n", passedOver), MAX_TEXT_BYTES);
    }

    private static byte[] namesOf(Stream<Adapter.Kind> kinds) {
        return kinds.map(Enum::name).collect(Collectors.joining("\n")).getBytes(UTF_8);
    }

    /** Throws {@link IllegalArgumentException} for a damaged record. */
    static NodeRecord of(HandshakeFields fields) {
        try {
            return new NodeRecord(
                    fields.number(HOST_ID),
                    kindsIn(fields, KINDS),
                    fields.bytes(ADDRESS).length == 0 ? null : InetAddress.getByAddress(fields.bytes(ADDRESS)),
                    fields.bytes(PROBES).length == 0 ? null : PeerAddress.fromBytes(fields.bytes(PROBES)),
                    kindsIn(fields, PROBED).stream().findFirst().orElse(null),
                    kindsIn(fields, SETTLED).stream().findFirst().orElse(null),
                    fields.lines(PASSED_OVER));
        } catch (UnknownHostException wrongLength) {
            throw new IllegalArgumentException("its address is none", wrongLength);
        }
    }

    /** Skips unknown kinds, which a later release may add. */
    private static Set<Adapter.Kind> kindsIn(HandshakeFields fields, int field) {
        Set<Adapter.Kind> kinds = EnumSet.allOf(Adapter.Kind.class);
        kinds.removeIf(kind -> !fields.lines(field).contains(kind.name()));
        return kinds;
    }
}

package io.verbena.memory;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.control.ControlPlane;
import io.verbena.internal.channel.LivenessProbe;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.SocketAddresses;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RemoteRegion;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * The control-plane record that describes one end of a lane between two nodes.
 *
 * @param fabric the digest of the device's kind and fabric
 * @param token a random name for the queue pair
 * @param partner the token of the queue pair that this one is connected to, or {@link #NOBODY}
 * @param wireVersion that of the node's release, which is 1 in a record that does not say
 * @param tcp where the node takes the connections of its queue pairs, if it is on {@code tcp} and other nodes dial it
 * @param liveness the address of its {@link LivenessProbe}, if it has one
 * @param incarnation {@link NodeResources#incarnation} at either end of a one-sided lane, and otherwise 0
 */
record LaneRecord(
        String fabric,
        int remoteLane,
        long generation,
        long token,
        long partner,
        QueuePairAddress pair,
        RemoteRegion region,
        long baseOffset,
        long wireVersion,
        @Nullable InetSocketAddress tcp,
        @Nullable QueuePairAddress liveness,
        long incarnation) {
    static final long NOBODY = 0;

    private static final int FABRIC = Membership.FIRST_OWN_FIELD;
    private static final int REMOTE_LANE = FABRIC + 1;
    private static final int GENERATION = FABRIC + 2;
    private static final int TOKEN = FABRIC + 3;
    private static final int PARTNER = FABRIC + 4;
    private static final int PAIR = FABRIC + 5;
    private static final int REGION = FABRIC + 6;
    private static final int BASE_OFFSET = FABRIC + 7;
    private static final int WIRE_VERSION = FABRIC + 8;
    private static final int TCP_ADDRESS = FABRIC + 9;
    private static final int LIVENESS_PAIR = FABRIC + 10;
    private static final int INCARNATION = FABRIC + 11;

    /** Returns the name under which a node publishes the record of its lane towards {@code peer}. */
    static String nameOf(int lane, int peer) {
        return "lane/" + lane + "/" + peer;
    }

    /** Returns the folder that a server watches for the records of one-sided lanes. */
    static String requestsTo(int server) {
        return ControlPlane.WATCHABLE_PREFIX + server;
    }

    static String nameOfRequest(int lane, int server) {
        return requestsTo(server) + "/" + lane;
    }

    /** Returns the name under which a server publishes its end of a one-sided lane of {@code requester}. */
    static String nameOfAnswer(int lane, int requester) {
        return "answer/" + lane + "/" + requester;
    }

    HandshakeFields toFields() {
        HandshakeFields fields = HandshakeFields.NONE
                .with(FABRIC, fabric.getBytes(UTF_8))
                .with(REMOTE_LANE, remoteLane)
                .with(GENERATION, generation)
                .with(TOKEN, token)
                .with(PARTNER, partner)
                .with(PAIR, pair.toBytes())
                .with(REGION, region.toBytes())
                .with(BASE_OFFSET, baseOffset)
                .with(WIRE_VERSION, wireVersion);
        if (liveness != null) fields = fields.with(LIVENESS_PAIR, liveness.toBytes());
        if (incarnation != 0) fields = fields.with(INCARNATION, incarnation);
        return tcp == null ? fields : fields.with(TCP_ADDRESS, SocketAddresses.toBytes(tcp));
    }

    /** Throws {@link IllegalArgumentException} for a damaged record. */
    static LaneRecord of(HandshakeFields fields) {
        return new LaneRecord(
                String.join(" ", fields.lines(FABRIC)),
                (int) fields.number(REMOTE_LANE),
                OptionChecks.check("its generation", fields.number(GENERATION), 1L, Long.MAX_VALUE >> 1),
                OptionChecks.check("its token", fields.number(TOKEN), 1L, Long.MAX_VALUE),
                fields.number(PARTNER),
                QueuePairAddress.fromBytes(fields.bytes(PAIR)),
                RemoteRegion.fromBytes(fields.bytes(REGION)),
                OptionChecks.check("its base offset", fields.number(BASE_OFFSET), 0L, GlobalAddress.MAX_OFFSET),
                Math.max(1, fields.number(WIRE_VERSION)),
                SocketAddresses.fromBytes(fields.bytes(TCP_ADDRESS)),
                fields.bytes(LIVENESS_PAIR).length == 0
                        ? null
                        : QueuePairAddress.fromBytes(fields.bytes(LIVENESS_PAIR)),
                fields.number(INCARNATION));
    }
}

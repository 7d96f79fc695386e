package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.LinkLayer;
import io.verbena.base.QueuePairType;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.pool.Adapter;
import io.verbena.testing.ByteMutator;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RemoteRegion;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

/** Records outlive a release in etcd, so their bytes are fixed. */
class RecordFormatTest {
    private static final String HEAD =
            "01010001640200080000000000000003030052736572766572733d3120636c69656e74733d31207365727665722d7365"
                    + "72766572207365727665722d636c69656e7420636c69656e742d636c69656e74206f776e3d3264373131363432623732"
                    + "3662303434040006434c49454e54";
    private static final String NODE =
            HEAD + "100008000000000000000911000b53484d0a4e49430a5544501200040a0000011300001400034e494315000355445016"
                    + "0003776879";
    private static final String LANE =
            HEAD + "10000b55445020524f43455f563211000800000000000000021200080000000000000003130008000000000000000414"
                    + "000800000000000000051500250100010400000000000000000000000000000000000000000000060000000000000000"
                    + "0101160015010000000000000007000000000000000800000009170008000000000000000a";

    private final Membership membership =
            new Membership(Deployment.builder("d").epoch(3).configuration("x").build(), 1, null, null, null);

    @Test
    void aNodesRecordOfVersionOne() throws UnknownHostException {
        var record = new NodeRecord(
                9,
                EnumSet.of(Adapter.Kind.SHM, Adapter.Kind.NIC, Adapter.Kind.UDP),
                InetAddress.getByAddress(new byte[] {10, 0, 0, 1}),
                null,
                Adapter.Kind.NIC,
                Adapter.Kind.UDP,
                List.of("why"));
        assertThat(HexFormat.of().formatHex(membership.encode(record.toFields())))
                .isEqualTo(NODE);
        assertThat(NodeRecord.of(membership.decode(1, HexFormat.of().parseHex(NODE + "ff000100"))))
                .isEqualTo(record);
    }

    @Test
    void aLanesRecordOfVersionOne() {
        var record = new LaneRecord(
                "UDP ROCE_V2",
                2,
                3,
                4,
                5,
                QueuePairAddress.builder(QueuePairType.RC, LinkLayer.ETHERNET)
                        .number(6)
                        .build(),
                RemoteRegion.of(7, 8, 9),
                10,
                1,
                null,
                null,
                0);

        assertThat(HexFormat.of().formatHex(membership.encode(record.toFields())))
                .isEqualTo(LANE + "1800080000000000000001");
        assertThat(LaneRecord.of(membership.decode(1, HexFormat.of().parseHex(LANE))))
                .isEqualTo(record);
    }

    @Test
    void theDigestTellsOfDynamicAndOfReadOnlyClients() {
        assertThat(Deployment.builder("d")
                        .dynamicClients(9)
                        .readOnlyClients(true)
                        .build()
                        .digest())
                .isEqualTo(
                        "servers=1 clients=0 server-server server-client client-client dynamic-clients=9 read-only-clients");
    }

    @Property
    void aDamagedRecordIsReadOrRefusedInOneLine(@ForAll boolean isOfNode, @ForAll long seed) {
        byte[] record = ByteMutator.mutate(HexFormat.of().parseHex(isOfNode ? NODE : LANE), seed);
        try {
            HandshakeFields fields = membership.decode(1, record);
            assertThat(isOfNode ? NodeRecord.of(fields) : LaneRecord.of(fields))
                    .asString()
                    .hasLineCount(1);
        } catch (Membership.Mismatch | IllegalArgumentException refusal) {
            assertThat(Membership.rejectionOf(1, refusal).getMessage())
                    .startsWith("Node 1")
                    .hasLineCount(1);
        }
    }
}

package io.verbena.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.Port;
import io.verbena.base.PortState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Route;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Checks the choice on GID tables like those of real hosts. */
class GidSelectorTest {
    private static final List<Port> DUAL_PORT_INFINIBAND =
            List.of(infiniband(1, PortState.DOWN, 0), infiniband(2, PortState.ACTIVE, 7));

    /** The table of an mlx5 NIC: each address twice, for RoCE v1 and v2, with the link-local addresses first. */
    private static final List<Port> BONDED_ROCE = List.of(
            roce(0, "fe80::1 bond0", "10.0.0.5 bond0", "2001:db8::5 bond0", "fe80::2 bond0.20", "10.20.0.5 bond0.20"));

    private static final List<Port> CONTAINER = List.of(roce(12, "fe80::9 net1", "192.168.7.9 net1"));

    @Test
    void onInfinibandTheActivePortIsTakenAndPeersOfItsSubnetAreAddressedByLid() {
        LocalPath path = choose(DUAL_PORT_INFINIBAND, PathOptions.builder());
        QueuePairAddress.Builder peer =
                QueuePairAddress.builder(QueuePairType.RC, LinkLayer.INFINIBAND).lid(9);

        Route local = RouteResolver.toPeer(peer.gid(Gid.parse("fe80::99")).build(), path, QueuePairOptions.defaults());
        Route routed = RouteResolver.toPeer(peer.gid(Gid.parse("fec0::99")).build(), path, QueuePairOptions.defaults());

        assertThat(List.of(local.port(), local.destinationLid())).containsExactly(2, 9);
        assertThat(local.destinationGid()).isEmpty();
        assertThat(routed.destinationGid()).contains(Gid.parse("fec0::99"));
    }

    @ParameterizedTest
    @CsvSource({
        "10.20.0.5, 9",
        "10.0.0.5, 3",
        "2001:db8::5, 5",
        "fe80::2, 9",
        "172.16.0.1, 3",
        "2001:db8:ffff::1, 5",
        "127.0.0.1, 3"
    })
    void roceTakesARoutableV2GidOnTheInterfaceThatReachesThePeerOrElseOfItsFamily(String localAddress, int index) {
        assertThat(choose(BONDED_ROCE, PathOptions.builder().localAddress(InetAddress.ofLiteral(localAddress)))
                        .gid()
                        .index())
                .isEqualTo(index);
    }

    @Test
    void aContainerFindsItsLateIndexes() {
        assertThat(choose(CONTAINER, PathOptions.builder()).gid().index()).isEqualTo(15);
        assertThatThrownBy(() -> choose(CONTAINER, PathOptions.builder().gidIndex(3)))
                .hasMessageContainingAll("index 3", "GID 15");
    }

    @Test
    void whatIsNamedIsTakenOrRefusedWithWhatThereIs() {
        assertThat(choose(BONDED_ROCE, PathOptions.builder().gidIndex(0)).gid().fabric())
                .isEqualTo(Fabric.ROCE_V1);
        assertThat(choose(BONDED_ROCE, PathOptions.builder().fabric(Fabric.ROCE_V1))
                        .gid()
                        .index())
                .isEqualTo(2);
        assertThatThrownBy(() ->
                        choose(BONDED_ROCE, PathOptions.builder().gidIndex(2).fabric(Fabric.ROCE_V2)))
                .hasMessageContaining("ROCE_V1");
        assertThatThrownBy(
                        () -> choose(DUAL_PORT_INFINIBAND, PathOptions.builder().fabric(Fabric.ROCE_V2)))
                .hasMessageContaining("link layer is INFINIBAND");
        assertThatThrownBy(
                        () -> choose(DUAL_PORT_INFINIBAND, PathOptions.builder().port(1)))
                .hasMessageContaining("cable");
        assertThatThrownBy(
                        () -> choose(DUAL_PORT_INFINIBAND, PathOptions.builder().port(3)))
                .hasMessageContaining("no port 3");
        assertThatThrownBy(() -> choose(List.of(infiniband(1, PortState.INITIALIZING, 0)), PathOptions.builder()))
                .hasMessageContaining("opensm");
        assertThatThrownBy(() -> choose(List.of(roce(0)), PathOptions.builder()))
                .hasMessageContaining("IP address");
    }

    private static LocalPath choose(List<Port> ports, PathOptions.Builder options) {
        return GidSelector.choose("mlx5_0", ports, options.build());
    }

    private static Port infiniband(int number, PortState state, int lid) {
        return Port.of(
                number,
                state,
                LinkLayer.INFINIBAND,
                Mtu.MTU_4096,
                lid,
                List.of(GidEntry.of(0, Gid.parse("fe80::" + number), Fabric.INFINIBAND, null)));
    }

    private static Port roce(int firstIndex, String... addresses) {
        List<GidEntry> table = new ArrayList<>();
        for (String address : addresses) {
            String[] words = address.split(" ", 2);
            for (Fabric version : List.of(Fabric.ROCE_V1, Fabric.ROCE_V2))
                table.add(GidEntry.of(firstIndex + table.size(), Gid.parse(words[0]), version, words[1]));
        }
        return Port.of(1, PortState.ACTIVE, LinkLayer.ETHERNET, Mtu.MTU_1024, 0, table);
    }
}

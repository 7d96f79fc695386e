package io.verbena.internal.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DataNetworkTest {
    @ParameterizedTest
    @CsvSource({
        "10.8.0.0/24, 10.8.0.200, true",
        "10.8.0.0/24, 10.8.1.1, false",
        "10.8.0.7/23, 10.8.1.1, true",
        "' 10.8.0.0 / 24 ', 10.8.0.1, true",
        "10.8.0.7, 10.8.0.7, true",
        "10.8.0.7, 10.8.0.6, false",
        "0.0.0.0/0, 200.1.1.1, true",
        "0.0.0.0/0, fd00::1, false",
        "FD00::/64, fd00::5, true",
        "[fd00::]/64, fd00:0:0:1::5, false",
        "eth1, 10.0.0.1, true",
        "eth1.100, 10.0.0.1, false",
        "bond0, 10.0.0.1, false"
    })
    void anAddressOfEth1LiesInTheNetworkOrNot(String network, String address, boolean isIn) {
        assertThat(DataNetwork.parse(network).contains(InetAddress.ofLiteral(address), "eth1"))
                .isEqualTo(isIn);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "10.8.0.0/33",
                "10.8/16",
                "10.8.0.0/",
                "10.8.0.0/255.255.255.0",
                "10.8.0.*",
                "eth0,eth1",
                "\"eth0\"",
                "/24"
            })
    void aWrongValueNamesTheVariableAndTheForms(String value) {
        assertThatThrownBy(() -> ContextOptions.builder(Map.of("VERBENA_NETWORK", value)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll("VERBENA_NETWORK", value, "10.8.0.0/24", "eth1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"203.0.113.0/24", "nosuch0"})
    void aHostOutsideTheNetworkIsToldSo(String value) {
        assertThatThrownBy(() -> Context.open(Testbed.options().network(value).build()))
                .isInstanceOf(RdmaException.class)
                .hasMessageContainingAll("VERBENA_NETWORK", value, "no address there");
    }

    @Test
    void aLocalAddressOutsideTheNetworkIsRefused() {
        ContextOptions options = Testbed.options()
                .network("127.0.0.0/8")
                .localAddress(InetAddress.ofLiteral("203.0.113.1"))
                .build();

        assertThatThrownBy(() -> Context.open(options)).hasMessageContaining("VERBENA_LOCAL_ADDRESS");
    }

    @Test
    void itPicksTheGidOfARoceNicAndRefusesOneThatHasNoneThere() {
        try (Simulation simulation = Simulation.withSeed(1)) {
            Device nic = simulation.newDevice();

            assertThat(DataNetwork.parse("10.0.0.0/24")
                            .narrow(nic, PathOptions.defaults())
                            .localAddress())
                    .contains(InetAddress.ofLiteral("10.0.0.1"));
            assertThatThrownBy(() -> DataNetwork.parse("10.8.0.0/24").narrow(nic, PathOptions.defaults()))
                    .hasMessageContaining("sim0 has no address there");
        }
    }
}

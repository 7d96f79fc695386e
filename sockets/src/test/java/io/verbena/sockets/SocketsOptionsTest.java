package io.verbena.sockets;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetAddress;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SocketsOptionsTest {
    private static final InetAddress PEER = InetAddress.ofLiteral("10.8.0.5");

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "''|true",
                "9092|true",
                "' 80 , 9000 - 9100 ,'|true",
                "9093|false",
                "!9092|false",
                "!22|true",
                "1-65535,! 9090-9099|false"
            })
    void portsAreListedOrLeftOut(String ports, boolean isIncluded) {
        assertThat(new SocketsOptions(Map.of("VERBENA_SOCKETS_PORTS", ports)).includes(PEER, 9092))
                .isEqualTo(isIncluded);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "10.8.0.0/24|true",
                "fd00::/8, 10.8.0.5|true",
                "10.9.0.0/16|false",
                "fd00::/8|false",
                "10.0.0.0/8,!10.8.0.0/24|false"
            })
    void networksAreListedOrLeftOut(String networks, boolean isIncluded) {
        assertThat(new SocketsOptions(Map.of("VERBENA_SOCKETS_NETWORKS", networks)).includes(PEER, 1))
                .isEqualTo(isIncluded);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "SOCKETS_PORTS|http",
                "SOCKETS_PORTS|0",
                "SOCKETS_PORTS|65536",
                "SOCKETS_PORTS|90-80",
                "SOCKETS_PORTS|80 443",
                "SOCKETS_PORTS|!",
                "SOCKETS_NETWORKS|eth0",
                "SOCKETS_NETWORKS|10.8/16",
                "SOCKETS_NETWORKS|10.8.0.0/33",
                "SOCKETS_LOG|loud",
                "SOCKETS_SPIN_MICROS|1ms",
                "SOCKETS_SPIN_MICROS|1001",
                "SECRET|''"
            })
    void aValueThatCannotBeReadNamesItsVariable(String variable, String value) {
        assertThatThrownBy(() -> new SocketsOptions(Map.of("VERBENA_" + variable, value)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageStartingWith("Mend or unset VERBENA_" + variable + ": ");
    }
}

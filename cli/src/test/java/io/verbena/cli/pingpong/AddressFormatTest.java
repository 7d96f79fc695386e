package io.verbena.cli.pingpong;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Gid;
import io.verbena.cli.pingpong.AddressFormat.PingPongAddress;
import io.verbena.cli.support.CommandFailure;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class AddressFormatTest {
    private static final Gid GID = Gid.parse("192.0.2.1");

    @Test
    void rdmaCoresRecordHasFixedBytes() throws IOException {
        byte[] record = "0000:000011:abcdef:00000000000000000000ffffc0000201\0".getBytes(StandardCharsets.US_ASCII);
        var localAddress = new PingPongAddress(0, 0x11, 0xABCDEF, GID);

        assertThat(AddressFormat.RDMA_CORE.encode(localAddress)).isEqualTo(record);
        assertThat(decode(AddressFormat.RDMA_CORE, record)).isEqualTo(localAddress);
    }

    @Test
    void sidewaysRecordHasFixedBytes() throws IOException {
        byte[] record = HexFormat.of()
                .parseHex("0000000000000017" + "01" + "ac02" + "ef9baf05" + "00000000000000000000ffffc0000201");
        var localAddress = new PingPongAddress(1, 0x12C, 0xABCDEF, GID);

        assertThat(AddressFormat.SIDEWAY.encode(localAddress)).isEqualTo(record);
        assertThat(decode(AddressFormat.SIDEWAY, record)).isEqualTo(localAddress);
    }

    @ParameterizedTest
    @EnumSource
    void aTruncatedOrForeignRecordIsNeverTakenForAnAddress(AddressFormat exchange) {
        var localAddress = new PingPongAddress(0xFFFF, 0xFF_FFFF, 0, GID);
        byte[] record = exchange.encode(localAddress);
        for (int length = 0; length < record.length; length++) {
            byte[] truncated = Arrays.copyOf(record, length);
            assertThatThrownBy(() -> decode(exchange, truncated)).isInstanceOf(EOFException.class);
        }
        AddressFormat other = exchange == AddressFormat.SIDEWAY ? AddressFormat.RDMA_CORE : AddressFormat.SIDEWAY;
        assertThatThrownBy(() -> decode(exchange, other.encode(localAddress)))
                .isInstanceOf(CommandFailure.class)
                .hasMessageContaining("--exchange");
    }

    private static PingPongAddress decode(AddressFormat exchange, byte[] bytes) throws IOException {
        return exchange.decode(new DataInputStream(new ByteArrayInputStream(bytes)));
    }
}

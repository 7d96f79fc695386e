package io.verbena.cli.pingpong;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Gid;
import io.verbena.cli.pingpong.Exchange.Announcement;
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

class ExchangeTest {
    private static final Gid GID = Gid.parse("192.0.2.1");

    @Test
    void rdmaCoresRecordHasFixedBytes() throws IOException {
        byte[] record = "0000:000011:abcdef:00000000000000000000ffffc0000201\0".getBytes(StandardCharsets.US_ASCII);
        var announcement = new Announcement(0, 0x11, 0xABCDEF, GID);

        assertThat(Exchange.RDMA_CORE.encode(announcement)).isEqualTo(record);
        assertThat(decode(Exchange.RDMA_CORE, record)).isEqualTo(announcement);
    }

    @Test
    void sidewaysRecordHasFixedBytes() throws IOException {
        byte[] record = HexFormat.of()
                .parseHex("0000000000000017" + "01" + "ac02" + "ef9baf05" + "00000000000000000000ffffc0000201");
        var announcement = new Announcement(1, 0x12C, 0xABCDEF, GID);

        assertThat(Exchange.SIDEWAY.encode(announcement)).isEqualTo(record);
        assertThat(decode(Exchange.SIDEWAY, record)).isEqualTo(announcement);
    }

    @ParameterizedTest
    @EnumSource
    void aTruncatedOrForeignRecordIsNeverTakenForAnAddress(Exchange exchange) {
        var announcement = new Announcement(0xFFFF, 0xFF_FFFF, 0, GID);
        byte[] record = exchange.encode(announcement);
        for (int length = 0; length < record.length; length++) {
            byte[] truncated = Arrays.copyOf(record, length);
            assertThatThrownBy(() -> decode(exchange, truncated)).isInstanceOf(EOFException.class);
        }
        Exchange other = exchange == Exchange.SIDEWAY ? Exchange.RDMA_CORE : Exchange.SIDEWAY;
        assertThatThrownBy(() -> decode(exchange, other.encode(announcement)))
                .isInstanceOf(CommandFailure.class)
                .hasMessageContaining("--exchange");
    }

    private static Announcement decode(Exchange exchange, byte[] bytes) throws IOException {
        return exchange.decode(new DataInputStream(new ByteArrayInputStream(bytes)));
    }
}

package io.verbena.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Gid;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

/** Pins the bytes that programs pass to their peers, so that no format changes by accident. */
class WireVersionCheckTest {
    private static final String ADDRESS = "01" + "02" + "01" + "0800" + "1234" + "00000000000000000000ffffc0000201"
            + "00000011" + "00abcdef" + "80010000" + "03" + "80";

    @Test
    void aQueuePairAddressHasFixedBytes() {
        QueuePairAddress address = QueuePairAddress.builder(QueuePairType.UD, LinkLayer.ETHERNET)
                .mtu(Mtu.MTU_2048)
                .lid(0x1234)
                .gid(Gid.parse("192.0.2.1"))
                .number(0x11)
                .psn(0xABCDEF)
                .queueKey(0x8001_0000)
                .requesterReadDepth(3)
                .responderReadDepth(128)
                .build();

        assertThat(HexFormat.of().formatHex(address.toBytes())).isEqualTo(ADDRESS);
        assertThat(QueuePairAddress.fromBytes(HexFormat.of().parseHex(ADDRESS + "ffff")))
                .as("with bytes after it")
                .isEqualTo(address);
    }

    @Test
    void aRemoteRegionHasFixedBytesAndKeepsItsKeyOutOfLogs() {
        RemoteRegion region = RemoteRegion.of(0x7F00_0000_1000L, 5L << 30, 0xCAFE_F00D);

        assertThat(HexFormat.of().formatHex(region.toBytes()))
                .isEqualTo("01" + "00007f0000001000" + "0000000140000000" + "cafef00d");
        assertThat(RemoteRegion.fromBytes(region.toBytes())).isEqualTo(region);
        assertThat(region.toString()).doesNotContainIgnoringCase("cafef00d");
    }

    @Property
    void aTruncatedRecordIsRefusedWithBothLengths(@ForAll @Size(max = 35) byte[] rest) {
        byte[] bytes =
                ByteBuffer.allocate(1 + rest.length).put((byte) 1).put(rest).array();

        assertThatIllegalArgumentException()
                .isThrownBy(() -> QueuePairAddress.fromBytes(bytes))
                .withMessageContainingAll("37", "only " + bytes.length);
    }

    @Property
    void aDamagedAddressIsReadAsItStandsOrRefused(@ForAll int position, @ForAll byte value) {
        byte[] bytes = HexFormat.of().parseHex(ADDRESS);
        bytes[Math.floorMod(position, bytes.length)] = value;

        try {
            assertThat(QueuePairAddress.fromBytes(bytes).toBytes()).isEqualTo(bytes);
        } catch (IllegalArgumentException refusal) {
            assertThat(refusal).hasMessageEndingWith(".");
        }
    }

    @Test
    void everyStatusIsExplainedAndAnUnknownOneIsAValue() {
        for (Status status : Status.values()) {
            assertThat(Status.of(status.code())).isEqualTo(status);
            assertThat(status.explanation()).endsWith(".");
        }
        assertThat(IntStream.of(-5, 3, 22, Integer.MAX_VALUE).mapToObj(Status::of))
                .containsOnly(Status.UNKNOWN);
    }

    @Test
    void anUnknownDeviceIsRefusedWithThoseThatExist() {
        assertThat(Device.names()).contains("shm");
        assertThatThrownBy(() -> Device.open("mlx9_9"))
                .isInstanceOf(RdmaException.class)
                .hasMessageContainingAll("mlx9_9", "shm");
    }
}

package io.verbena.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.LinkLayer;
import io.verbena.base.QueuePairType;
import io.verbena.internal.pool.Adapter;
import io.verbena.testing.ByteMutator;
import io.verbena.verbs.QueuePairAddress;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.UUID;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class PeerAddressTest {
    private static final String DOOR =
            "0102010400" + "0000" + "00".repeat(16) + "00000011" + "00000000" + "00000000" + "0101";
    private static final byte[] BYTES = HexFormat.of()
            .parseHex("01" + "%032x".formatted(1) + "%016x".formatted(2) + "03" + "0025" + DOOR + "0125" + DOOR + "0225"
                    + DOOR);

    @Test
    void itsBytesAreFixed() {
        QueuePairAddress welcome = QueuePairAddress.builder(QueuePairType.UD, LinkLayer.ETHERNET)
                .number(0x11)
                .build();
        var address = new PeerAddress(
                new UUID(0, 1),
                2,
                Stream.of(Adapter.Kind.SHM, Adapter.Kind.NIC, Adapter.Kind.UDP)
                        .map(kind -> new DeviceAddress(kind, welcome))
                        .toList());

        assertThat(address.toBytes()).isEqualTo(BYTES);
        assertThat(PeerAddress.fromBytes(Arrays.copyOf(BYTES, BYTES.length + 3)))
                .isEqualTo(address);
    }

    @Property
    void aDamagedOneIsReadOrRefused(@ForAll long seed) {
        try {
            assertThat(PeerAddress.fromBytes(ByteMutator.mutate(BYTES, seed)).devices())
                    .hasSizeLessThanOrEqualTo(3);
        } catch (IllegalArgumentException refusal) {
            assertThat(refusal).hasMessageStartingWith("This is not an endpoint's address");
        }
    }
}

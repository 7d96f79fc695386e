package io.verbena.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ByteMutator;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;

class DiscoveryMessageTest {
    private static final DiscoveryMessage QUESTION = new DiscoveryMessage(
            false, ListenerKind.SOCKETS, 0x0102030405060708L, new InetSocketAddress("10.0.0.5", 8080), 0);

    @Test
    void aQuestionAndItsAnswerHaveTheDocumentedLayout() {
        String rest = "01" + "0102030405060708" + "00000000000000000000ffff0a000005" + "1f90";

        assertThat(HexFormat.of().formatHex(QUESTION.encode().array())).isEqualTo("565242440100" + rest + "0000");
        assertThat(HexFormat.of().formatHex(QUESTION.answer(0xC001).encode().array()))
                .isEqualTo("565242440101" + rest + "c001");
    }

    @Test
    void anAnswerAboutAnIpv6ListenerIsReadBack() {
        var answer =
                new DiscoveryMessage(true, ListenerKind.STREAM, -1, new InetSocketAddress("fd00::5", 65535), 65535);

        assertThat(DiscoveryMessage.decode(answer.encode())).isEqualTo(answer);
    }

    @Test
    void aTruncatedDatagramIsRefused() {
        for (int length = 0; length < DiscoveryMessage.BYTES; length++)
            assertThat(DiscoveryMessage.decode(QUESTION.encode().limit(length))).isNull();
    }

    @Test
    void aDamagedDatagramIsRefusedOrReadAsExactlyWhatItSays() {
        int seeds = 20_000;
        int refused = 0;
        for (int seed = 0; seed < seeds; seed++) {
            byte[] damaged = ByteMutator.mutate(QUESTION.encode().array(), seed);
            DiscoveryMessage read = DiscoveryMessage.decode(ByteBuffer.wrap(damaged));
            if (read == null) refused++;
            else
                assertThat(read.encode().array())
                        .as("seed %d", seed)
                        .isEqualTo(Arrays.copyOf(damaged, DiscoveryMessage.BYTES));
        }
        assertThat(refused).isStrictlyBetween(0, seeds);
    }
}

package io.verbena.sockets;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class UpgradeMessageTest {
    private static final UpgradeMessage CLAIM = new UpgradeMessage(
            UpgradeMessage.Kind.CLAIM,
            -7,
            new UUID(1, 2),
            new UUID(3, 4),
            new InetSocketAddress("10.0.0.1", 65535),
            new InetSocketAddress("fd00::2", 1));

    @Test
    void aMessageSurvivesItsEncoding() throws ProtocolException {
        assertThat(UpgradeMessage.decode(CLAIM.encode())).isEqualTo(CLAIM);
    }

    @Test
    void anyOtherBytesAreAMessageOrAProtocolError() {
        var random = new Random(1);
        int refused = 0;
        for (int i = 0; i < 20_000; i++) {
            byte[] bytes = Arrays.copyOf(
                    CLAIM.encode().array(), UpgradeMessage.BYTES + (i % 10 == 0 ? random.nextInt(-78, 5) : 0));
            for (int changes = 0; changes < 3 && bytes.length > 0; changes++)
                bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
            try {
                assertThat(UpgradeMessage.decode(ByteBuffer.wrap(bytes)).reason())
                        .isNotNull();
            } catch (ProtocolException _) {
                refused++;
            }
        }
        assertThat(refused).isBetween(1, 19_999);
    }
}

package io.verbena.memory;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.internal.connection.HandshakeFields;
import io.verbena.transport.Secret;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;

/** What a record shows to whoever reads the control plane without the secret. */
class SealedRecordTest {
    private static final Deployment DEPLOYMENT = Cluster.deployment(1, 1).build();
    private static final int SEALED_FIELD_BYTES = 48;
    private static final HandshakeFields OWN =
            HandshakeFields.NONE.with(Membership.FIRST_OWN_FIELD, "a region's key", 100);

    private final Membership membership =
            new Membership(DEPLOYMENT, 1, null, null, new RecordCipher(Secret.of("sesame")));

    @Test
    void aRecordShowsNoKeyAndItsBytesAreFixed() {
        byte[] record = membership.encode(OWN);

        assertThat(new String(record, ISO_8859_1)).doesNotContain("key");
        assertThat(HexFormat.of().formatHex(record))
                .endsWith(
                        "05002d7c25ab0018ea43977e8e97c822ce2979dda1fdc39782572e9aaafa3614d08755bc396af7d4dc5daccf46bd7936");
        assertThat(membership.decode(1, record).toBytes()).isEqualTo(OWN.toBytes());
    }

    @Test
    void aRecordThatIsChangedOrIsAnotherNodesIsRefused() {
        byte[] record = membership.encode(OWN);
        for (int i = record.length - SEALED_FIELD_BYTES; i < record.length; i++) {
            byte[] changed = record.clone();
            changed[i] ^= 1;
            assertThatThrownBy(() -> membership.decode(1, changed))
                    .isInstanceOfAny(Membership.Mismatch.class, IllegalArgumentException.class);
        }
        var server = new Membership(Cluster.deployment(2, 0).build(), 0, null, null, membership.cipher());
        assertThatThrownBy(() -> server.decode(1, server.encode(OWN))).hasMessageContaining("secret");
    }
}

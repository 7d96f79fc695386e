package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.internal.connection.HandshakeFields;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The control plane here lets every node in, as etcd does, which knows nothing of the secret. */
class SecretTest {
    private final Testbed bed = new Testbed(Testbed.Kind.SIMULATED);
    private final Cluster cluster = new Cluster(bed, Cluster.deployment(2, 0).build());

    @AfterEach
    void close() {
        cluster.close();
    }

    private CompletableFuture<MemoryNode> start(int id, String secret) {
        ContextOptions.Builder options = Testbed.options();
        if (secret != null) options.secret(Secret.of(secret));
        return MemoryNode.joinAsync(
                bed.newContext(options),
                cluster.deployment,
                id,
                cluster.planeFor(bed.newContext()),
                Cluster.options().joinTimeout(Testbed.PATIENCE.dividedBy(2)).build());
    }

    @Test
    void nodesWithTheSameSecretConnect() {
        assertThat(cluster.connect(cluster.joinAll(id -> start(id, "right")), LaneOptions.builder()))
                .hasSize(2);
    }

    @ParameterizedTest
    @CsvSource({"right, wrong", "right,", ", right"})
    void aNodeDoesNotJoinOthersWithoutTheSameSecret(String theirs, String own) {
        cluster.joinAll(id -> start(id, theirs)).getLast().close();

        assertThatThrownBy(() -> cluster.await(start(1, own))).hasMessageContainingAll("Node 0", "secret");
    }

    /** Release 0.1.0 stored the same bytes with a secret as without. */
    @Test
    void anUnsealedRecordThatHasYetToLapseIsWaitedOut() {
        List<MemoryNode> old = cluster.joinAll(id -> start(id, null));
        old.getLast().close();
        CompletableFuture<MemoryNode> first = start(1, "right");
        bed.pass(Duration.ofSeconds(1));
        assertThat(first).isNotDone();

        old.getFirst().close();
        List<MemoryNode> nodes = cluster.joinAll(id -> id == 1 ? first : start(id, "right"));
        assertThat(cluster.connect(nodes, LaneOptions.builder())).hasSize(2);
    }

    @Test
    void aSignatureHoldsOnlyForItsRecordAndItsNode() {
        var membership = new Membership(cluster.deployment, 0, null, null, new RecordCipher(Secret.of("right")));
        byte[] record = membership.encode(HandshakeFields.NONE.with(Membership.FIRST_OWN_FIELD, 1));
        assertThat(membership.decode(0, record).number(Membership.FIRST_OWN_FIELD))
                .isOne();

        assertThatThrownBy(() -> membership.decode(1, record)).hasMessageContaining("secret");
        record[record.length - 1]++;
        assertThatThrownBy(() -> membership.decode(0, record)).hasMessageContaining("secret");
    }
}

package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Testbed;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("system")
class HugeRegionTest {
    private static final long BYTES = (2L << 30) + 4096;

    @Test
    void aRegionAndATransferMayExceedTwoGibibytes() {
        try (var cluster = new Cluster(
                new Testbed(Testbed.Kind.SHM), Cluster.deployment(1, 1).build())) {
            List<User> users = cluster.connect(
                    cluster.joinAll(id -> cluster.start(
                            cluster.bed.newContext(),
                            cluster.deployment,
                            id,
                            Cluster.options().regionBytes(BYTES))),
                    LaneOptions.builder());
            User server = users.getFirst();
            User client = users.getLast();
            for (long at = 0; at < BYTES; at += 4096) client.region.set(JAVA_LONG, at, at + 1);

            client.lane.tryWriteWithImmediate(1, client.region, 0, BYTES, server.at(0), 7, Signaling.UNSIGNALED);

            server.expect(new User.Immediate(1, 7, BYTES));
            assertThat(server.region.mismatch(client.region)).isEqualTo(-1);
        }
    }
}

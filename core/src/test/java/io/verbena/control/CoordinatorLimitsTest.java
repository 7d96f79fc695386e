package io.verbena.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A coordinator at its limits, in a simulation. */
class CoordinatorLimitsTest {
    /** With their overhead, just under the 16 MiB of one node. */
    private static final int MAX_RECORDS = 3600;

    private static final Duration SETTLING = Duration.ofMillis(100);

    private final Testbed bed = new Testbed(Testbed.Kind.SIMULATED);
    private final Context host = bed.newContext();
    private final Coordinator coordinator = Coordinator.listen(host, new InetSocketAddress(bed.addressOf(host), 0));
    private final ControlPlane plane = Coordinator.at(
            bed.newContext(),
            bed.addressOf(host).getHostAddress(),
            coordinator.address().getPort());

    @AfterEach
    void close() {
        bed.close();
    }

    private <T> T await(CompletableFuture<T> future) {
        var _ = future.whenComplete((_, _) -> bed.poller.wakeup());
        bed.until(future::isDone);
        return future.join();
    }

    private ControlPlane.Claim claim(int node) {
        return await(plane.claim(node, Testbed.PATIENCE));
    }

    private ControlPlane.Claim claimAndPublish(int node, int records) {
        ControlPlane.Claim claim = claim(node);
        for (int i = 0; i < records; i++) claim.publish("name/" + i, new byte[ControlPlane.MAX_RECORD_BYTES]);
        bed.pass(SETTLING);
        return claim;
    }

    @Test
    void aNodeThatIsStillWritingHearsOfItsDismissal() {
        ControlPlane.Claim greedy = claimAndPublish(1, 2 * MAX_RECORDS);

        assertThat(await(greedy.lost())).hasMessageContainingAll("dismissed node 1", "16 MiB");
        assertThat(coordinator.counters().get("connections.dropped")).isOne();
    }

    @Test
    void onlyTheNodeThatOverfillsItIsDismissed() {
        for (int node = 0; node < 16; node++) claimAndPublish(node, MAX_RECORDS);
        long held = coordinator.counters().get("bytes.held");

        assertThat(await(claimAndPublish(16, MAX_RECORDS).lost())).hasMessageContaining("256 MiB in all");
        assertThat(coordinator.counters().get("claims.held")).isEqualTo(16);
        assertThat(coordinator.counters().get("bytes.held")).isEqualTo(held);
    }

    @Test
    void aNodeTooManyIsRefusedUntilOneLeaves() {
        List<ControlPlane.Claim> claims = new ArrayList<>();
        while (claims.size() < 8192) {
            IntStream.range(claims.size(), claims.size() + 64)
                    .mapToObj(node -> plane.claim(node, Testbed.PATIENCE))
                    .toList()
                    .forEach(claim -> claims.add(await(claim)));
        }

        assertThatThrownBy(() -> claim(8192)).hasMessageContaining("limit of 8192 nodes");
        claims.getFirst().close();
        bed.pass(SETTLING);
        claim(8192);
        assertThat(coordinator.counters().get("claims.held")).isEqualTo(8192);
    }
}

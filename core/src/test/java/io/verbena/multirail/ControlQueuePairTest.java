package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.QueuePairState;
import io.verbena.verbs.UdQueuePair;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two rails share the sender's one device, and each has a control queue pair of its own. */
class ControlQueuePairTest {
    private final TwoHosts hosts =
            TwoHosts.of(1, 2, RecordingEndpoint.options()).connect();

    @AfterEach
    void close() {
        hosts.close();
    }

    private static UdQueuePair controlOf(Rail rail) {
        return ((DatagramRailControl) rail.handshake.control()).pair().pair();
    }

    @Test
    void eachRailOfEachChannelGetsItsReportsAtAQueuePairOfItsOwn() {
        Channel first = hosts.there;
        Channel firstBack = hosts.back;
        hosts.connect();
        Set<Integer> targets = new HashSet<>();
        hosts.simulation.observe(packet -> {
            if (hosts.nearDevices.contains(packet.target())) targets.add(packet.targetQueuePair());
        });
        hosts.near.transfer(first, hosts.far, firstBack, 4, 1 << 20);
        hosts.transfer(4, 1 << 20);

        List<Integer> own = Stream.concat(first.rails().stream(), hosts.there.rails().stream())
                .map(rail -> controlOf(rail).number())
                .toList();
        assertThat(targets)
                .hasSize(4)
                .containsExactlyInAnyOrderElementsOf(own)
                .doesNotContain(
                        first.rails().getFirst().device.probePair().pair().number());
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void acknowledgementsOutliveEitherRailsControlPair(int index) {
        Rail unreachable = hosts.there.rails().get(index);
        Rail other = hosts.there.rails().get(1 - index);
        int number = controlOf(unreachable).number();
        hosts.simulation.observe(packet -> {
            if (packet.targetQueuePair() == number) hosts.simulation.dropNext(packet::equals);
        });
        hosts.transfer(16, 1 << 20);
        assertThat(hosts.dropped()).isPositive();
        assertThat(unreachable.counters().get("chunks.acknowledged")).isPositive();

        hosts.bed.pass(Duration.ofSeconds(20));
        hosts.transfer(16, 1 << 20);
        assertThat(unreachable.isUp()).isFalse();
        assertThat(other.counters().get("drops")).isZero();
    }

    @Test
    void aControlPairThatFailsHoldsUpNoOtherRailAndIsStartedAgain() {
        UdQueuePair failing = controlOf(hosts.there.rails().getFirst());
        failing.modify(QueuePairState.ERROR);
        for (int id = 0; id < 16; id++) {
            hosts.far.post(hosts.back, id, 1 << 20);
            hosts.near.send(hosts.there, id, 1 << 20);
        }
        hosts.bed.until(() -> hosts.far.received.size() == 16);
        assertThat(failing.state()).as("it was down throughout").isEqualTo(QueuePairState.ERROR);
        // If the last chunk took the failed rail, only a timeout brings another report of it.
        hosts.bed.until(() -> hosts.near.sent.size() == 16);
        assertThat(hosts.near.sent).allMatch(result -> result.failure() == null);
        assertThat(hosts.there.rails().getLast().counters().get("timeouts")).isZero();

        hosts.bed.pass(Duration.ofSeconds(20));
        assertThat(failing.state()).isEqualTo(QueuePairState.RTS);
        assertThat(hosts.there.rails()).allMatch(Rail::isUp);
    }

    @Test
    void theQueuePairsOfEndedChannelsComeBack() {
        for (int channel = 0; channel < 100; channel++) {
            hosts.there.close();
            hosts.bed.until(() -> hosts.back.state().hasEnded());
            assertThat(hosts.connect().there.rails()).hasSize(2);
        }
    }
}

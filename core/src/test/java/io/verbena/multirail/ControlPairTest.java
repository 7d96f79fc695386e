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

/** Two rails that share the sender's one device, and still no queue pair. */
class ControlPairTest {
    private final Network network = Network.of(1, 2, End.options()).connect();

    @AfterEach
    void close() {
        network.close();
    }

    private static UdQueuePair controlOf(Rail rail) {
        return rail.coupling.control().pair;
    }

    @Test
    void eachRailOfEachChannelGetsItsReportsAtAQueuePairOfItsOwn() {
        Channel first = network.there;
        Channel firstBack = network.back;
        network.connect();
        Set<Integer> targets = new HashSet<>();
        network.simulation.observe(packet -> {
            if (network.nearDevices.contains(packet.target())) targets.add(packet.targetQueuePair());
        });
        network.near.transfer(first, network.far, firstBack, 4, 1 << 20);
        network.transfer(4, 1 << 20);

        List<Integer> own = Stream.concat(first.rails().stream(), network.there.rails().stream())
                .map(rail -> controlOf(rail).number())
                .toList();
        assertThat(targets)
                .hasSize(4)
                .containsExactlyInAnyOrderElementsOf(own)
                .doesNotContain(first.rails().getFirst().harbour.door.pair.number());
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void acknowledgementsOutliveEitherRailsControlPair(int index) {
        Rail deaf = network.there.rails().get(index);
        Rail other = network.there.rails().get(1 - index);
        int number = controlOf(deaf).number();
        network.simulation.observe(packet -> {
            if (packet.targetQueuePair() == number) network.simulation.dropNext(packet::equals);
        });
        network.transfer(16, 1 << 20);
        assertThat(network.dropped()).isPositive();
        assertThat(deaf.counters().get("chunks.acknowledged")).isPositive();

        network.bed.pass(Duration.ofSeconds(20));
        network.transfer(16, 1 << 20);
        assertThat(deaf.isUp()).isFalse();
        assertThat(other.counters().get("drops")).isZero();
    }

    @Test
    void aControlPairThatFailsHoldsUpNoOtherRailAndIsStartedAgain() {
        UdQueuePair failing = controlOf(network.there.rails().getFirst());
        failing.modify(QueuePairState.ERROR);
        for (int id = 0; id < 16; id++) {
            network.far.post(network.back, id, 1 << 20);
            network.near.send(network.there, id, 1 << 20);
        }
        network.bed.until(() -> network.far.received.size() == 16);
        assertThat(failing.state()).as("it was down throughout").isEqualTo(QueuePairState.ERROR);
        // If the last chunk took the failed rail, only a timeout brings another report of it.
        network.bed.until(() -> network.near.sent.size() == 16);
        assertThat(network.near.sent).allMatch(result -> result.failure() == null);
        assertThat(network.there.rails().getLast().counters().get("timeouts")).isZero();

        network.bed.pass(Duration.ofSeconds(20));
        assertThat(failing.state()).isEqualTo(QueuePairState.RTS);
        assertThat(network.there.rails()).allMatch(Rail::isUp);
    }

    @Test
    void theQueuePairsOfEndedChannelsComeBack() {
        for (int channel = 0; channel < 100; channel++) {
            network.there.close();
            network.bed.until(() -> network.back.state().hasEnded());
            assertThat(network.connect().there.rails()).hasSize(2);
        }
    }
}

package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Counters;
import io.verbena.sim.Conditions;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a transfer holds is its window, whatever its size. */
class MemoryBoundTest {
    private static final int WINDOW = 32;

    private static List<Long> poolsOf(Network network) {
        return List.of(
                network.near.context.counters().get("pool.mapped_bytes"),
                network.far.context.counters().get("pool.mapped_bytes"),
                network.near.leasedBytes(),
                network.far.leasedBytes());
    }

    @ParameterizedTest
    @ValueSource(ints = {1 << 20, 32 << 20})
    void underLossNoMoreThanTheWindowIsKeptAndNothingIsCopiedAside(int size) {
        try (Network network = Network.of(2, 2, End.options().window(WINDOW).chunkBytes(4096))
                        .connect();
                Lease message = network.near.context.lease(size)) {
            network.simulation.setConditions(
                    Conditions.builder().loss(0.02).reordering(0.02).build());
            message.segment().copyFrom(MemorySegment.ofArray(End.bytes(1, size)));
            network.far.post(network.back, 1, size);
            List<Long> usersOwn = poolsOf(network);
            Counters counters = network.there.counters();
            ChunkReceiver receiver = network.back.receiver;
            long[] maxPending = {0};

            network.there.trySend(1, message);
            network.bed.until(() -> {
                if (!network.far.received.isEmpty()) return true;
                maxPending[0] = Math.max(maxPending[0], counters.get("chunks.pending"));
                assertThat(receiver.horizon - receiver.cumulative).isLessThanOrEqualTo(WINDOW);
                assertThat(poolsOf(network)).isEqualTo(usersOwn);
                return false;
            });

            assertThat(network.far.received.getFirst().failure()).isNull();
            assertThat(maxPending[0]).isEqualTo(WINDOW);
            assertThat(counters.get("chunks.sent")).isGreaterThanOrEqualTo(size / 4096);
            assertThat(counters.get("chunks.resent")).isPositive();
        }
    }

    private static long queueBytes(End end) {
        return end.endpoint.counters().get("queues.bytes");
    }

    @Test
    void queuesAreMadeAsChannelsNeedThem() {
        try (Network network = Network.of(1, 1, MultirailOptions.builder())) {
            assertThat(queueBytes(network.far)).isBetween(1L, 1L << 20);
            network.connect().transfer(1, 100_000);
            assertThat(queueBytes(network.far)).isBetween(1L << 20, 4L << 20);

            // These need more queue pairs than the first completion queue serves.
            for (int channel = 0; channel < 8; channel++) network.connect().transfer(1, 100_000);
        }
    }

    @Test
    void peersCannotMakeAnEndpointOutgrowItsPoolAndEndedChannelsGiveTheirMemoryBack() {
        try (Network network = Network.of(1, 1, MultirailOptions.builder().maxChannels(100))) {
            Context context = network.bed.newContext(Testbed.options().poolBytes(4 << 20));
            var small = new End(network.bed, context, MultirailOptions.builder().maxChannels(100));
            Channel last;
            do {
                Channel channel = network.near.dial(small);
                last = channel;
                network.bed.until(() -> channel.state() != ConnectionState.CONNECTING);
            } while (last.failure().isEmpty());

            assertThat(last.failure().orElseThrow()).hasMessageContaining("raise poolBytes");
            assertThat(queueBytes(small)).isLessThan(10 << 20);
            network.near.endpoint.channels().getFirst().abort();
            network.bed.pass(Duration.ofSeconds(1));
            network.near.connect(small);
            small.endpoint.abort();
            assertThat(queueBytes(small)).isZero();
        }
    }
}

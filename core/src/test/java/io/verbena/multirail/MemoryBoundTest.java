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

/** A transfer holds no more memory than its window, whatever its size, and peers cannot outgrow the pool. */
class MemoryBoundTest {
    private static final int WINDOW = 32;

    private static List<Long> poolsOf(TwoHosts hosts) {
        return List.of(
                hosts.near.context.counters().get("pool.mapped_bytes"),
                hosts.far.context.counters().get("pool.mapped_bytes"),
                hosts.near.leasedBytes(),
                hosts.far.leasedBytes());
    }

    @ParameterizedTest
    @ValueSource(ints = {1 << 20, 32 << 20})
    void underLossNoMoreThanTheWindowIsKeptAndNothingIsCopiedAside(int size) {
        try (TwoHosts hosts = TwoHosts.of(
                                2, 2, RecordingEndpoint.options().window(WINDOW).chunkBytes(4096))
                        .connect();
                Lease message = hosts.near.context.lease(size)) {
            hosts.simulation.setConditions(
                    Conditions.builder().loss(0.02).reordering(0.02).build());
            message.segment().copyFrom(MemorySegment.ofArray(RecordingEndpoint.bytes(1, size)));
            hosts.far.post(hosts.back, 1, size);
            List<Long> usersOwn = poolsOf(hosts);
            Counters counters = hosts.there.counters();
            ChunkReceiver receiver = hosts.back.receiver;
            long[] maxPending = {0};

            hosts.there.trySend(1, message);
            hosts.bed.until(() -> {
                if (!hosts.far.received.isEmpty()) return true;
                maxPending[0] = Math.max(maxPending[0], counters.get("chunks.pending"));
                assertThat(receiver.receivedEnd - receiver.cumulative).isLessThanOrEqualTo(WINDOW);
                assertThat(poolsOf(hosts)).isEqualTo(usersOwn);
                return false;
            });

            assertThat(hosts.far.received.getFirst().failure()).isNull();
            assertThat(maxPending[0]).isEqualTo(WINDOW);
            assertThat(counters.get("chunks.sent")).isGreaterThanOrEqualTo(size / 4096);
            assertThat(counters.get("chunks.resent")).isPositive();
        }
    }

    private static long queueBytes(RecordingEndpoint end) {
        return end.endpoint.counters().get("queues.bytes");
    }

    @Test
    void queuesAreMadeAsChannelsNeedThem() {
        try (TwoHosts hosts = TwoHosts.of(1, 1, MultirailOptions.builder())) {
            assertThat(queueBytes(hosts.far)).isBetween(1L, 1L << 20);
            hosts.connect().transfer(1, 100_000);
            assertThat(queueBytes(hosts.far)).isBetween(1L << 20, 4L << 20);

            // These need more queue pairs than the first completion queue serves.
            for (int channel = 0; channel < 8; channel++) hosts.connect().transfer(1, 100_000);
        }
    }

    @Test
    void peersCannotMakeAnEndpointOutgrowItsPoolAndEndedChannelsGiveTheirMemoryBack() {
        try (TwoHosts hosts = TwoHosts.of(1, 1, MultirailOptions.builder().maxChannels(100))) {
            Context context = hosts.bed.newContext(Testbed.options().poolBytes(4 << 20));
            var small = new RecordingEndpoint(
                    hosts.bed, context, MultirailOptions.builder().maxChannels(100));
            Channel last;
            do {
                Channel channel = hosts.near.dial(small);
                last = channel;
                hosts.bed.until(() -> channel.state() != ConnectionState.CONNECTING);
            } while (last.failure().isEmpty());

            assertThat(last.failure().orElseThrow()).hasMessageContaining("raise poolBytes");
            assertThat(queueBytes(small)).isLessThan(10 << 20);
            hosts.near.endpoint.channels().getFirst().abort();
            hosts.bed.pass(Duration.ofSeconds(1));
            hosts.near.connect(small);
            small.endpoint.abort();
            assertThat(queueBytes(small)).isZero();
        }
    }
}

package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Capability;
import io.verbena.sim.Conditions;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.sim.StrictNic;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.random.RandomGenerator;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Streams in both directions on bad networks. A buffer that comes back is filled with a mark and left alone for a
 * while, so a late or repeated chunk that reaches it is seen.
 */
class SeededMultirailTest {
    private static final int BUFFERS = 12;
    private static final int BUFFER_BYTES = 150_000;
    private static final byte MARK = 0x5A;
    private static final List<StrictNic> NICS = List.of(StrictNic.values());

    private static final class StreamingEndpoint implements ChannelHandler {
        final MultirailEndpoint endpoint;
        final Queue<Lease> posted = new ArrayDeque<>();
        final Queue<Lease> returned = new ArrayDeque<>();
        Channel channel;
        StreamingEndpoint peer;
        long sent;
        long confirmed;
        long received;
        long withdrawn;

        StreamingEndpoint(Testbed bed, Context context, MultirailOptions options) {
            endpoint = MultirailEndpoint.open(context, options, this);
            bed.keepPolling(endpoint::poll, endpoint::join);
            for (int i = 0; i < BUFFERS; i++) markReturned(context.lease(BUFFER_BYTES));
        }

        static int sizeOf(long id) {
            var random = new SplittableRandom(id);
            return random.nextInt(List.of(2, 3000, 20_000, BUFFER_BYTES).get(random.nextInt(4)));
        }

        void markReturned(Lease buffer) {
            buffer.segment().fill(MARK);
            returned.add(buffer);
        }

        void checkReturnedBuffers() {
            for (Lease buffer : returned) {
                MemorySegment bytes = buffer.segment();
                assertThat(bytes.get(JAVA_BYTE, 0) == MARK
                                && MemorySegment.mismatch(bytes, 0, BUFFER_BYTES - 1, bytes, 1, BUFFER_BYTES) == -1)
                        .as("a buffer that came back is untouched")
                        .isTrue();
            }
        }

        /** Gives up one receive. The others move up, so only the order of their messages is checked. */
        void withdraw(int index) {
            if (index >= posted.size() || !channel.withdrawReceive(index)) return;
            Lease buffer = List.copyOf(posted).get(index);
            posted.remove(buffer);
            markReturned(buffer);
            withdrawn++;
        }

        /** Gives up the newest send, whose number the next one takes. */
        boolean withdrawSend() {
            if (sent == confirmed || !channel.withdrawSend((int) (sent - confirmed - 1))) return false;
            sent--;
            return true;
        }

        void postReceives() {
            while (posted.size() < BUFFERS / 3) {
                assertThat(channel.tryReceive(received + posted.size(), returned.element()))
                        .isTrue();
                posted.add(returned.remove());
            }
        }

        void step() {
            checkReturnedBuffers();
            postReceives();
            for (; sent - confirmed < BUFFERS / 3; sent++) {
                try (Lease message = endpoint.context().lease(sizeOf(sent))) {
                    message.segment().copyFrom(MemorySegment.ofArray(RecordingEndpoint.bytes(sent, sizeOf(sent))));
                    assertThat(channel.trySend(sent, message)).isTrue();
                }
            }
        }

        @Override
        public void onConnected(Channel connected) {
            channel = connected;
        }

        @Override
        public void onReceived(Channel from, long id, long size) {
            if (withdrawn == 0) assertThat(id).as("once and in order").isEqualTo(received);
            long number = received++;
            assertThat(posted.element()
                            .segment()
                            .asSlice(0, size)
                            .mismatch(MemorySegment.ofArray(RecordingEndpoint.bytes(number, sizeOf(number)))))
                    .isEqualTo(-1);
            markReturned(posted.remove());
        }

        @Override
        public void onSent(Channel to, long id) {
            assertThat(id).as("one result each, in order").isEqualTo(confirmed++);
            assertThat(peer.channel.receiver.completed)
                    .as("a success has arrived")
                    .isGreaterThan(id);
        }

        @Override
        public void onDisconnected(Channel gone) {}
    }

    @ParameterizedTest
    @CsvSource({"false, false", "true, false", "false, true", "true, true"})
    void nothingIsLostAndNoLateChunkReachesABufferThatCameBack(boolean withdraws, boolean isStrict) {
        var lateWrites = new AtomicLong();
        var withdrawnSends = new AtomicLong();
        Simulation.check(Long.getLong("verbena.seeds", isStrict ? 4 : withdraws ? 3 : 12), simulation -> {
            RandomGenerator random = simulation.random();
            var bed = new Testbed(simulation);
            SimulatedDeviceOptions device = isStrict
                    ? NICS.get(Math.floorMod(simulation.seed(), NICS.size())).withoutLockLimit()
                    : SimulatedDeviceOptions.builder()
                            .lacking(simulation.seed() % 6 == 0 ? Set.of(Capability.UC_QUEUE_PAIRS) : Set.of())
                            .build();
            MultirailOptions options = RecordingEndpoint.options()
                    .chunkBytes(1024 << random.nextInt(6))
                    .window(4 << random.nextInt(9))
                    .queuePairsPerRail(1 + random.nextInt(4))
                    .acknowledgementInterval(1 + random.nextInt(8))
                    .firstSequence(MultirailProtocol.SEQUENCE_MASK - random.nextInt(500))
                    .build();
            List<Device> near = Stream.generate(() -> simulation.newDevice(device))
                    .limit(2 + random.nextInt(2))
                    .toList();
            List<Device> far = Stream.generate(() -> simulation.newDevice(device))
                    .limit(1 + random.nextInt(3))
                    .toList();
            List<StreamingEndpoint> ends = Stream.of(near, far)
                    .map(devices -> new StreamingEndpoint(
                            bed, bed.newContext(Testbed.options(), devices.toArray(Device[]::new)), options))
                    .toList();
            ends.getFirst().peer = ends.getLast();
            ends.getLast().peer = ends.getFirst();

            simulation.setConditions(badConditions(random, 0.2));
            ends.getFirst()
                    .endpoint
                    .connect(
                            far.getFirst().name(),
                            ends.getLast().endpoint.listen(0).getPort());
            bed.until(() -> ends.stream().allMatch(end -> end.channel != null));
            for (int round = 0; round < 8; round++) {
                injectFaults(simulation, near, far);
                for (int step = 0; step < 25; step++) {
                    ends.forEach(StreamingEndpoint::step);
                    // A random withdrawal may always find its buffer filled, so each end restarts once for certain.
                    if (withdraws && round == 0 && step == 0) ends.forEach(end -> end.withdraw(0));
                    bed.pass(Duration.ofNanos(random.nextLong(20_000_000)));
                    if (withdraws && step % 3 == 0) ends.get(random.nextInt(2)).withdraw(random.nextInt(BUFFERS / 3));
                    if (!withdraws) continue;
                    // A restart may be under way, or may have just been followed, which frees sends that had begun.
                    bed.pass(Duration.ofNanos(random.nextLong(200_000)));
                    for (StreamingEndpoint end : ends) {
                        while (random.nextInt(4) > 0 && end.withdrawSend()) withdrawnSends.incrementAndGet();
                    }
                }
            }
            simulation.setConditions(Conditions.defaults());
            ends.forEach(StreamingEndpoint::step);
            // A buffer comes back only after its windows' invalidation, so the peer may have been a few messages ahead.
            bed.pass(Duration.ofSeconds(3));
            ends.forEach(StreamingEndpoint::postReceives);
            bed.until(() -> ends.stream()
                    .allMatch(end ->
                            end.confirmed == end.sent || end.channel.state().hasEnded()));
            bed.pass(Duration.ofSeconds(3));

            for (StreamingEndpoint end : ends) {
                end.checkReturnedBuffers();
                assertThat(end.channel.receiver.restarts > 0).isEqualTo(withdraws);
                assertThat(end.channel.failure()).isEmpty();
                assertThat(end.peer.received).isEqualTo(end.sent);
                assertThat(end.channel.counters().get("chunks.resent")).isPositive();
                assertThat(end.channel.rails()).allMatch(Rail::isUp);
            }
            Stream.concat(near.stream(), far.stream())
                    .forEach(each -> lateWrites.addAndGet(each.counters().get("dropped.forbidden")));
            ends.forEach(end -> end.endpoint.abort());
            // The pool is freed only with its context and its last lease, and each seed has used megabytes of it.
            for (StreamingEndpoint end : ends) {
                end.posted.forEach(Lease::close);
                end.returned.forEach(Lease::close);
                end.endpoint.context().abort();
            }
        });
        assertThat(lateWrites).as("writes that only a revoked key stopped").hasPositiveValue();
        assertThat(withdrawnSends.get() > 0).isEqualTo(withdraws);
    }

    private static Conditions badConditions(RandomGenerator random, double loss) {
        return Conditions.builder()
                .loss(loss)
                .duplication(0.1 * random.nextDouble())
                .reordering(0.1 * random.nextDouble())
                .lateness(Duration.ofNanos(10_000L << random.nextInt(15)))
                .build();
    }

    /** Draws new conditions, and cuts or stalls one link for a while. */
    private static void injectFaults(Simulation simulation, List<Device> near, List<Device> far) {
        RandomGenerator random = simulation.random();
        simulation.setConditions(badConditions(random, 0.2 * random.nextDouble()));
        Device one = near.get(random.nextInt(near.size()));
        Device other = far.get(random.nextInt(far.size()));
        Duration span = Duration.ofMillis(random.nextInt(700));
        boolean isForward = random.nextBoolean();
        if (random.nextBoolean()) {
            simulation.stall(isForward ? one : other, isForward ? other : one, span);
        } else {
            simulation.cut(isForward ? one : other, isForward ? other : one);
            simulation.schedule(span, () -> simulation.heal(one, other));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDelayedOriginalIsStoppedByItsRevokedKey(boolean usesWindows) {
        SimulatedDeviceOptions device = SimulatedDeviceOptions.builder()
                .lacking(usesWindows ? Set.of(Capability.FAST_REGISTRATION) : Set.of())
                .build();
        try (TwoHosts hosts =
                new TwoHosts(Simulation.withSeed(1), 2, 2, device, RecordingEndpoint.options()).connect()) {
            var handler = new StreamingEndpoint(
                    hosts.bed, hosts.far.context, RecordingEndpoint.options().build());
            Channel there = hosts.near.endpoint.connect(
                    hosts.farDevices.getFirst().name(),
                    handler.endpoint.listen(0).getPort());
            hosts.bed.pass(Duration.ofSeconds(1));
            Device target = hosts.farDevices.get(1);
            hosts.simulation.stall(hosts.nearDevices.get(1), target, Duration.ofSeconds(2));
            long id = LongStream.range(0, 1000)
                    .filter(each -> StreamingEndpoint.sizeOf(each) > 100_000)
                    .findFirst()
                    .orElseThrow();
            handler.received = id;
            handler.posted.add(handler.returned.remove());
            handler.channel.tryReceive(id, handler.posted.element());
            hosts.near.send(there, id, StreamingEndpoint.sizeOf(id));
            hosts.bed.until(() -> handler.posted.isEmpty());
            assertThat(target.counters().get("dropped.forbidden")).isZero();

            hosts.bed.pass(Duration.ofSeconds(3));
            assertThat(target.counters().get("dropped.forbidden")).isPositive();
            handler.checkReturnedBuffers();
            handler.endpoint.abort();
        }
    }
}

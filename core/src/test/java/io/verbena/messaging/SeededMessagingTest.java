package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Many peers on bad networks. Every choice comes from the seed. */
class SeededMessagingTest {
    private static final int PEERS = 64;
    private static final Duration STORM = Duration.ofSeconds(8);

    /** What one connection has carried. A message's id is its sender's flow and its number in that. */
    private static final class Flow {
        final int index;
        final Queue<Long> unresolved = new ArrayDeque<>();
        int sent;
        int delivered;

        Flow(int index) {
            this.index = index;
        }
    }

    private static final class World {
        final Simulation simulation;
        final RandomGenerator random;
        final Testbed bed;
        final List<Flow> flows = new ArrayList<>();
        final List<Member> members = new ArrayList<>();
        final List<Member> dead = new ArrayList<>();
        long successes;
        long failures;

        World(Simulation simulation) {
            this.simulation = simulation;
            this.random = simulation.random();
            this.bed = new Testbed(simulation);
            for (int i = 0; i < PEERS; i++)
                members.add(new Member(
                        this, random.nextBoolean() ? simulation.newDevice() : Node.newDeviceWithSlowKeys(simulation)));
        }

        Member any() {
            return members.get(random.nextInt(PEERS));
        }

        /** Each talks to a few, so that connections are reused and made from both ends. */
        Member neighbourOf(Member member) {
            return members.get(Math.floorMod(members.indexOf(member) + random.nextInt(-2, 3), PEERS));
        }

        void restart(Member member) {
            Device device = simulation.restart(bed.deviceOf(member.context));
            member.stopPolling();
            dead.add(member);
            members.set(members.indexOf(member), new Member(this, device));
        }

        void partition() {
            Member member = any();
            Device one = bed.deviceOf(member.context);
            Device other = bed.deviceOf(neighbourOf(member).context);
            simulation.cut(one, other);
            if (random.nextBoolean()) simulation.cut(other, one);
            simulation.schedule(Duration.ofMillis(random.nextInt(3000)), () -> simulation.heal(one, other));
        }

        boolean isSettled() {
            return members.stream().allMatch(member -> member.unresolved == 0);
        }
    }

    private static final class Member extends Node {
        private final World platform;
        int unresolved;

        Member(World platform, Device device) {
            super(
                    platform.bed,
                    platform.bed.newContext(
                            Testbed.options()
                                    .poolBytes(4 << 20)
                                    .peerTimeout(Duration.ofSeconds(1))
                                    .connectTimeout(Duration.ofSeconds(3)),
                            device),
                    Node.options()
                            .maxPeers(16)
                            .receiveDepth(8)
                            .maxInFlight(1 + platform.random.nextInt(32))
                            .queueDepth(16)
                            .checksums(platform.random.nextBoolean()));
            this.platform = platform;
        }

        static int sizeOf(long flow, long number) {
            var random = new SplittableRandom(flow << 32 | number);
            return random.nextInt(random.nextInt(8) == 0 ? 100_000 : random.nextBoolean() ? 9000 : 100);
        }

        Peer sendTo(Member other, int count) {
            Peer peer = endpoint.peers().stream()
                    .filter(known ->
                            known.identity().equals(other.endpoint.address().identity()))
                    .findFirst()
                    .orElseGet(() -> endpoint.connect(other.endpoint.address()));
            if (peer.attachment() == null) {
                platform.flows.add(new Flow(platform.flows.size()));
                peer.attach(platform.flows.getLast());
            }
            for (int i = 0; i < count && peer.state() != ConnectionState.CLOSING; i++)
                sendNext(peer, (Flow) peer.attachment());
            return peer;
        }

        private void sendNext(Peer peer, Flow flow) {
            byte[] bytes = bytes((long) flow.index << 32 | flow.sent, sizeOf(flow.index, flow.sent));
            Draft draft = new Draft().id(flow.index, flow.sent);
            try (Lease lease = platform.random.nextBoolean() ? context.tryLease(bytes.length) : null) {
                if (lease != null) lease.segment().copyFrom(MemorySegment.ofArray(bytes));
                long handle = peer.trySend(lease != null ? draft.add(lease) : draft.add(bytes));
                if (handle == Peer.BACK_PRESSURED) return;
                flow.unresolved.add(handle);
                flow.sent++;
                unresolved++;
            }
        }

        @Override
        public void onMessage(Message message) {
            Flow flow = platform.flows.get((int) message.idHigh());
            assertThat(message.idLow()).as("once and in order").isEqualTo(flow.delivered++);
            byte[] expected =
                    bytes(message.idHigh() << 32 | message.idLow(), sizeOf(message.idHigh(), message.idLow()));
            assertThat(Arrays.equals(message.toByteArray(), expected))
                    .as("intact")
                    .isTrue();
        }

        @Override
        public void onSent(Peer peer, long handle) {
            Flow flow = resolve(peer, handle);
            assertThat(flow.delivered)
                    .as("a success was delivered")
                    .isGreaterThanOrEqualTo(flow.sent - flow.unresolved.size());
            platform.successes++;
        }

        @Override
        public void onSendFailed(Peer peer, long handle, RdmaException failure) {
            resolve(peer, handle);
            assertThat(peer.state().hasEnded()).as("%s", failure).isTrue();
            platform.failures++;
        }

        private Flow resolve(Peer peer, long handle) {
            Flow flow = (Flow) peer.attachment();
            assertThat(flow.unresolved.remove()).as("one result each, in order").isEqualTo(handle);
            unresolved--;
            return flow;
        }
    }

    @Test
    void sixtyFourPeersSurviveLossPartitionsAndRestarts() {
        Simulation.check(Long.getLong("verbena.seeds", 3), simulation -> {
            var platform = new World(simulation);
            simulation.setConditions(Conditions.builder().loss(0.1).build());
            while (simulation.nanoTime() < STORM.toNanos() / 4) step(platform);
            simulation.unleashFaults(STORM.minusNanos(simulation.nanoTime()), 0);
            while (simulation.nanoTime() < STORM.toNanos()) step(platform);
            platform.bed.pass(Duration.ofSeconds(6));
            platform.bed.until(platform::isSettled);
            assertThat(platform.dead).isNotEmpty();
            assertThat(platform.failures).isPositive();
            assertThat(simulation.counters().get("dropped.lost")).isPositive();
            assertThat(simulation.counters().get("dropped.unreachable")).isPositive();

            long failuresInTheStorm = platform.failures;
            long successes = platform.successes;
            for (Member member : platform.members) member.sendTo(platform.neighbourOf(member), 4);
            platform.bed.until(platform::isSettled);
            assertThat(platform.failures)
                    .as("failures once the faults are over")
                    .isEqualTo(failuresInTheStorm);
            assertThat(platform.successes - successes).isEqualTo(4 * PEERS);

            for (Member member : platform.members) member.endpoint.peers().forEach(Peer::close);
            platform.bed.until(() -> platform.members.stream()
                    .allMatch(member -> member.endpoint.peers().isEmpty()));
            for (Member member : platform.dead) member.endpoint.peers().forEach(Peer::abort);
            platform.bed.close();
            Stream.concat(platform.members.stream(), platform.dead.stream()).forEach(member -> {
                assertThat(member.unresolved).isZero();
                assertThat(member.leasedBytes()).as("every buffer came back").isZero();
            });
        });
    }

    private static void step(World platform) {
        RandomGenerator random = platform.random;
        for (int i = 0; i < 4; i++) {
            Member member = platform.any();
            Member other = platform.neighbourOf(member);
            Peer peer = member.sendTo(other, 1 + random.nextInt(12));
            if (random.nextInt(4) == 0) other.sendTo(member, 1);
            int fate = random.nextInt(30);
            if (fate == 0) peer.close();
            else if (fate == 1) peer.abort();
        }
        if (random.nextInt(15) == 0) platform.restart(platform.any());
        if (random.nextInt(8) == 0) platform.partition();
        platform.bed.pass(Duration.ofMillis(random.nextInt(80)));
    }
}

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
    private static final Duration FAULT_PERIOD = Duration.ofSeconds(8);

    /** Tracks the sends on one connection. A message's id is the index of its log, and its number in that log. */
    private static final class SendLog {
        final int index;
        final Queue<Long> pending = new ArrayDeque<>();
        int sent;
        int delivered;

        SendLog(int index) {
            this.index = index;
        }
    }

    private static final class Cluster {
        final Simulation simulation;
        final RandomGenerator random;
        final Testbed bed;
        final List<SendLog> logs = new ArrayList<>();
        final List<Member> members = new ArrayList<>();
        final List<Member> dead = new ArrayList<>();
        long successes;
        long failures;

        Cluster(Simulation simulation) {
            this.simulation = simulation;
            this.random = simulation.random();
            this.bed = new Testbed(simulation);
            for (int i = 0; i < PEERS; i++)
                members.add(new Member(
                        this,
                        random.nextInt(3) == 0
                                ? simulation.newDevice()
                                : Node.newDeviceWithSlowKeys(simulation, i % 4 > 0)));
        }

        Member any() {
            return members.get(random.nextInt(PEERS));
        }

        /** Each member talks to only a few others, so that connections are reused and are made from both ends. */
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

        boolean isDrained() {
            return members.stream().allMatch(member -> member.pending == 0);
        }
    }

    /** Every third seed runs on TCP, which has no packets to lose, but is cut, stalled and paused like the rest. */
    private static boolean isOnTcp(Simulation simulation) {
        return simulation.seed() % 3 == 0;
    }

    private static final class Member extends Node {
        private final Cluster cluster;
        int pending;

        Member(Cluster cluster, Device device) {
            super(
                    cluster.bed,
                    cluster.bed.newContext(
                            Testbed.options()
                                    .device(isOnTcp(cluster.simulation) ? "tcp" : "auto")
                                    .poolBytes(4 << 20)
                                    .peerTimeout(Duration.ofSeconds(1))
                                    .connectTimeout(Duration.ofSeconds(3)),
                            device),
                    Node.options()
                            .maxPeers(16)
                            .receiveDepth(8)
                            .maxInFlight(1 + cluster.random.nextInt(32))
                            .queueDepth(16)
                            .checksums(cluster.random.nextBoolean()));
            this.cluster = cluster;
        }

        static int sizeOf(long log, long number) {
            var random = new SplittableRandom(log << 32 | number);
            return random.nextInt(random.nextInt(8) == 0 ? 100_000 : random.nextBoolean() ? 9000 : 100);
        }

        Peer sendTo(Member other, int count) {
            Peer peer = endpoint.peers().stream()
                    .filter(known ->
                            known.identity().equals(other.endpoint.address().identity()))
                    .findFirst()
                    .orElseGet(() -> endpoint.connect(other.endpoint.address()));
            if (peer.attachment() == null) {
                cluster.logs.add(new SendLog(cluster.logs.size()));
                peer.attach(cluster.logs.getLast());
            }
            for (int i = 0; i < count && peer.state() != ConnectionState.CLOSING; i++)
                sendNext(peer, (SendLog) peer.attachment());
            return peer;
        }

        private void sendNext(Peer peer, SendLog log) {
            byte[] bytes = bytes((long) log.index << 32 | log.sent, sizeOf(log.index, log.sent));
            Draft draft = new Draft().id(log.index, log.sent);
            try (Lease lease = cluster.random.nextBoolean() ? context.tryLease(bytes.length) : null) {
                if (lease != null) lease.segment().copyFrom(MemorySegment.ofArray(bytes));
                long handle = peer.trySend(lease != null ? draft.add(lease) : draft.add(bytes));
                if (handle == Peer.BACK_PRESSURED) return;
                log.pending.add(handle);
                log.sent++;
                pending++;
            }
        }

        @Override
        public void onMessage(Message message) {
            SendLog log = cluster.logs.get((int) message.idHigh());
            assertThat(message.idLow()).as("once and in order").isEqualTo(log.delivered++);
            byte[] expected =
                    bytes(message.idHigh() << 32 | message.idLow(), sizeOf(message.idHigh(), message.idLow()));
            assertThat(Arrays.equals(message.toByteArray(), expected))
                    .as("intact")
                    .isTrue();
        }

        @Override
        public void onSent(Peer peer, long handle) {
            SendLog log = complete(peer, handle);
            assertThat(log.delivered)
                    .as("a success was delivered")
                    .isGreaterThanOrEqualTo(log.sent - log.pending.size());
            cluster.successes++;
        }

        @Override
        public void onSendFailed(Peer peer, long handle, RdmaException failure) {
            complete(peer, handle);
            assertThat(peer.state().hasEnded()).as("%s", failure).isTrue();
            cluster.failures++;
        }

        private SendLog complete(Peer peer, long handle) {
            SendLog log = (SendLog) peer.attachment();
            assertThat(log.pending.remove()).as("one result each, in order").isEqualTo(handle);
            pending--;
            return log;
        }
    }

    @Test
    void sixtyFourPeersSurviveLossPartitionsAndRestarts() {
        Simulation.check(Long.getLong("verbena.seeds", 3), simulation -> {
            var cluster = new Cluster(simulation);
            simulation.setConditions(Conditions.builder().loss(0.1).build());
            while (simulation.nanoTime() < FAULT_PERIOD.toNanos() / 4) step(cluster);
            simulation.unleashFaults(FAULT_PERIOD.minusNanos(simulation.nanoTime()), 0);
            while (simulation.nanoTime() < FAULT_PERIOD.toNanos()) step(cluster);
            cluster.bed.pass(Duration.ofSeconds(6));
            cluster.bed.until(cluster::isDrained);
            assertThat(cluster.dead).isNotEmpty();
            assertThat(cluster.failures).isPositive();
            for (String fault : List.of("dropped.lost", "dropped.unreachable"))
                assertThat(simulation.counters().get(fault) > 0).as(fault).isNotEqualTo(isOnTcp(simulation));

            long failuresUnderFaults = cluster.failures;
            long successes = cluster.successes;
            for (Member member : cluster.members) member.sendTo(cluster.neighbourOf(member), 4);
            cluster.bed.until(cluster::isDrained);
            assertThat(cluster.failures).as("failures once the faults are over").isEqualTo(failuresUnderFaults);
            assertThat(cluster.successes - successes).isEqualTo(4 * PEERS);

            for (Member member : cluster.members) member.endpoint.peers().forEach(Peer::close);
            cluster.bed.until(() -> cluster.members.stream()
                    .allMatch(member -> member.endpoint.peers().isEmpty()));
            for (Member member : cluster.dead) member.endpoint.peers().forEach(Peer::abort);
            cluster.bed.close();
            Stream.concat(cluster.members.stream(), cluster.dead.stream()).forEach(member -> {
                assertThat(member.pending).isZero();
                assertThat(member.leasedBytes()).as("every buffer came back").isZero();
            });
        });
    }

    private static void step(Cluster cluster) {
        RandomGenerator random = cluster.random;
        for (int i = 0; i < 4; i++) {
            Member member = cluster.any();
            Member other = cluster.neighbourOf(member);
            Peer peer = member.sendTo(other, 1 + random.nextInt(12));
            if (random.nextInt(4) == 0) other.sendTo(member, 1);
            int action = random.nextInt(30);
            if (action == 0) peer.close();
            else if (action == 1) peer.abort();
        }
        if (random.nextInt(15) == 0) cluster.restart(cluster.any());
        if (random.nextInt(8) == 0) cluster.partition();
        cluster.bed.pass(Duration.ofMillis(random.nextInt(80)));
    }
}

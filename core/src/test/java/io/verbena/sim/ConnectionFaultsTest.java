package io.verbena.sim;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Mtu;
import io.verbena.base.Opcode;
import io.verbena.base.Poller;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.verbs.Completion;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.Connection;
import io.verbena.verbs.Connection.State;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.assertj.core.api.InstanceOfAssertFactories;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The connection manager on networks that lose, repeat, delay and reorder its messages. */
class ConnectionFaultsTest {
    private static final int SEEDS = Integer.getInteger("verbena.seeds", 40);
    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final QueuePairOptions SMALL =
            QueuePairOptions.builder().sendDepth(2).receiveDepth(2).build();

    /** A host that listens, and has a receive posted on each of its queue pairs. */
    private static final class End {
        final Host host;
        final ConnectionManager manager;
        final ConnectionListener listener;
        final List<Connection> accepted = new ArrayList<>();

        End(Device device) {
            host = Host.on(device);
            manager = device.newConnectionManager();
            listener = manager.listen(
                    new InetSocketAddress(device.defaultPath().gid().gid().toInetAddress(), 7000));
        }

        RcQueuePair newPair() {
            RcQueuePair pair = host.rc(SMALL);
            pair.initialize();
            pair.tryReceive(1, host.memory, 0, 8);
            return pair;
        }

        Connection call(End other) {
            return manager.connect(newPair(), other.listener.address());
        }

        /** Accepts a caller, unless its private data asks for a rejection. */
        void poll() {
            Connection news = manager.poll();
            if (news == null || news.state() != State.REQUESTED) return;
            if (news.privateData()[0] == 0) accepted.add(news.accept(newPair()));
            else news.reject("as asked");
        }

        long count(String counter) {
            return host.device.counters().get(counter);
        }
    }

    private Simulation simulation;
    private End near;
    private End far;

    private void open(Simulation opened) {
        simulation = opened;
        near = new End(simulation.newDevice());
        far = new End(simulation.newDevice());
    }

    /** Sleeps between polls, so that a lost wake-up fails the test. */
    private void until(BooleanSupplier condition) throws InterruptedException {
        long deadline = simulation.nanoTime() + PATIENCE.toNanos();
        try (Poller poller = simulation.newPoller()) {
            near.manager.join(poller);
            far.manager.join(poller);
            while (!condition.getAsBoolean()) {
                near.poll();
                far.poll();
                if (!condition.getAsBoolean())
                    assertThat(poller.awaitNanos(deadline - simulation.nanoTime()))
                            .as("the condition held in time")
                            .isTrue();
            }
        }
    }

    /** Drops the first messages of a type, and returns how many it has dropped so far. The attribute follows the BTH, the DETH and 17 bytes. */
    private AtomicInteger drop(String type, int times) {
        int attribute = 0x10
                + List.of("REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP").indexOf(type);
        var dropped = new AtomicInteger();
        for (int i = 0; i < times; i++)
            simulation.dropNext(packet ->
                    packet.bytes.length == 280 && packet.bytes[37] == attribute && dropped.incrementAndGet() > 0);
        return dropped;
    }

    private static boolean are(State state, List<Connection> connections) {
        return !connections.isEmpty() && connections.stream().allMatch(connection -> connection.state() == state);
    }

    @AfterEach
    void close() {
        simulation.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"REQ", "REP", "RTU", "DREQ", "DREP", "REJ"})
    void eachLostMessageIsMadeUpFor(String type) throws InterruptedException {
        open(Simulation.withSeed(1));
        AtomicInteger dropped = drop(type, 3);

        Connection refused = near.manager.connect(
                near.newPair(), far.listener.address(), ConnectOptions.withPrivateData(new byte[] {1}));
        until(() -> refused.state() == State.FAILED);
        Connection call = near.call(far);
        until(() -> call.state() == State.ESTABLISHED && are(State.ESTABLISHED, far.accepted));
        call.disconnect();
        until(() -> call.state() == State.DISCONNECTED && are(State.DISCONNECTED, far.accepted));

        assertThat(dropped).hasValue(3);
        assertThat(refused.failure().orElseThrow()).hasMessageContaining("as asked");
        assertThat(far.accepted).hasSize(1);
        assertThat(simulation.nanoTime())
                .as("the time, of which no deadline has passed")
                .isLessThan(SECONDS.toNanos(2));
    }

    @Test
    void dataThatOvertakesTheRtuStandsForIt() throws InterruptedException {
        open(Simulation.withSeed(1));
        AtomicInteger dropped = drop("RTU", 100);
        Connection call = near.call(far);
        until(() -> call.state() == State.ESTABLISHED);
        assertThat(far.accepted.getFirst().state()).isEqualTo(State.CONNECTING);

        call.queuePair().trySend(2, near.host.memory, 0, 8);

        far.accepted.getFirst().awaitEstablished();
        far.host.expect(1, Opcode.RECEIVE);
        assertThat(dropped).hasValue(1);
    }

    @Test
    void aQueuePairThatIsUsedAgainReplacesItsStaleConnection() throws InterruptedException {
        open(Simulation.withSeed(1));
        Connection first = near.call(far);
        until(() -> are(State.ESTABLISHED, far.accepted));
        simulation.cut(near.host.device, far.host.device);
        first.queuePair().modify(QueuePairState.RESET);
        simulation.runFor(Duration.ofSeconds(6));
        simulation.heal(near.host.device, far.host.device);

        Connection second = near.manager.connect(first.queuePair(), far.listener.address());

        until(() -> second.state() == State.ESTABLISHED);
        assertThat(far.accepted).hasSize(2).first().returns(State.DISCONNECTED, Connection::state);
        assertThat(far.count("cm.stale_connections")).isOne();
    }

    @Test
    void aCallerLowersItsMtuToTheListeners() throws InterruptedException {
        simulation = Simulation.withSeed(1);
        near = new End(simulation.newDevice(
                SimulatedDeviceOptions.builder().mtu(Mtu.MTU_4096).build()));
        far = new End(simulation.newDevice());

        Connection call = near.call(far);

        until(() -> call.state() == State.ESTABLISHED);
        assertThat(call.queuePair().attributes().pathMtu()).isEqualTo(Mtu.MTU_1024);
        assertThat(far.count("cm.refused")).isEqualTo(2);
    }

    @Test
    void everyWaitForADeadPeerEndsInTime() throws InterruptedException {
        open(Simulation.withSeed(1));
        Connection old = near.call(far);
        until(() -> old.state() == State.ESTABLISHED);
        var _ = far.call(near);
        Connection request = near.listener.await(PATIENCE);
        simulation.crash(far.host.device);
        long start = simulation.nanoTime();

        Connection call = near.call(far);
        request.accept(near.newPair());
        old.disconnect();

        assertThat(old.awaitDisconnected(Duration.ofMillis(5001))).isTrue();
        for (Connection each : List.of(call, request))
            assertThatThrownBy(each::awaitEstablished)
                    .hasMessageContainingAll("10.0.0.2:", "did not answer within 10 s", "4791");
        assertThat(simulation.nanoTime() - start).isLessThan(MILLISECONDS.toNanos(10_001));
        assertThat(near.count("cm.connections")).isZero();
    }

    @Test
    void answersThatCameDuringAPauseCountAlthoughTheDeadlinesHavePassed() throws InterruptedException {
        open(Simulation.withSeed(1));
        List<Connection> calls =
                Stream.generate(() -> near.call(far)).limit(200).toList();
        ConnectOptions patient = ConnectOptions.builder().timeout(PATIENCE).build();
        for (int i = 0; i < calls.size(); i++) far.listener.await(PATIENCE).accept(far.newPair(), patient);

        simulation.runFor(Duration.ofSeconds(11));

        until(() -> calls.stream().noneMatch(call -> call.state() == State.CONNECTING));
        assertThat(calls).allMatch(call -> call.state() == State.ESTABLISHED);
    }

    @Test
    void attemptsThatNobodyClosesEndWithTheirQueuePair() {
        open(Simulation.withSeed(1));
        far.listener.close();
        RcQueuePair pair = near.newPair();

        for (int i = 0; i < 5; i++)
            assertThatThrownBy(() ->
                            near.manager.connect(pair, far.listener.address()).awaitEstablished())
                    .hasMessageContaining("Nobody listens");
        pair.close();

        assertThat(near.manager)
                .extracting("open", InstanceOfAssertFactories.COLLECTION)
                .isEmpty();
        assertThat(near.manager.poll()).isNull();
    }

    @Test
    void aRequestThatNobodyTakesExpiresUnseen() throws InterruptedException {
        open(Simulation.withSeed(1));
        var _ = near.call(far);
        simulation.runFor(Duration.ofMillis(1));
        simulation.crash(near.host.device);
        assertThat(far.count("cm.connections")).isOne();

        simulation.runFor(Duration.ofSeconds(121));

        assertThat(far.count("cm.connections")).isZero();
        assertThat(far.manager.poll()).isNull();
    }

    @Test
    void callsThatCrossOnBadNetworksEachMakeOneConnectionAndLeaveNothingBehind() {
        var repeats = new AtomicLong();
        Simulation.check(SEEDS, seeded -> {
            open(seeded);
            simulation.setConditions(Conditions.draw(simulation.random()).toBuilder()
                    .lateness(Duration.ofMillis(simulation.random().nextInt(1, 300)))
                    .build());
            List<Connection> all = new ArrayList<>();
            for (int i = 0; i < 8; i++) all.addAll(List.of(near.call(far), far.call(near)));
            List<Connection> withdrawn = List.of(near.call(far), far.call(near));
            simulation.runFor(Duration.ofNanos(simulation.random().nextInt(50_000)));
            withdrawn.forEach(Connection::close);

            until(() -> are(State.ESTABLISHED, all)
                    && Stream.of(near, far)
                            .allMatch(
                                    end -> end.accepted.stream().noneMatch(each -> each.state() == State.CONNECTING)));
            for (End end : List.of(near, far)) {
                end.accepted.removeIf(each -> each.state() == State.FAILED);
                assertThat(end.accepted).hasSize(8);
                all.addAll(end.accepted);
            }
            for (Connection each : all)
                each.queuePair()
                        .trySend(
                                2,
                                Stream.of(near, far)
                                        .filter(end -> end.host.domain.equals(
                                                each.queuePair().domain()))
                                        .findAny()
                                        .orElseThrow()
                                        .host
                                        .memory,
                                8,
                                8);
            for (End end : List.of(near, far)) {
                // The receives that are flushed are those of the calls that were withdrawn.
                assertThat(Stream.generate(end.host::next)
                                .filter(each -> each.status() != Status.WR_FLUSH_ERR)
                                .limit(32))
                        .allMatch(Completion::isSuccess);
            }
            all.forEach(Connection::disconnect);

            until(() -> are(State.DISCONNECTED, all));
            simulation.runFor(Duration.ofSeconds(121));
            assertThat(List.of(near, far)).allMatch(end -> end.count("cm.connections") == 0);
            repeats.addAndGet(near.count("cm.repeats"));
        });

        assertThat(repeats).hasPositiveValue();
    }
}

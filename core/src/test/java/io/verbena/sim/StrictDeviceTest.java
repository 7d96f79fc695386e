package io.verbena.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Capability;
import io.verbena.base.EventType;
import io.verbena.base.PortState;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.SharedReceiveQueue;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a strict device does to a program on the verbs. */
class StrictDeviceTest {
    private static final QueuePairOptions DEFAULTS = QueuePairOptions.defaults();

    private final Simulation simulation = Simulation.withSeed(1);
    private final Host near = Host.on(simulation.newDevice(SimulatedDeviceOptions.strict()));
    private final Host far = Host.on(simulation.newDevice(SimulatedDeviceOptions.strict()));

    @AfterEach
    void close() {
        simulation.close();
    }

    private Duration timeOf(Runnable action) {
        long start = simulation.nanoTime();
        action.run();
        return Duration.ofNanos(simulation.nanoTime() - start);
    }

    @Test
    void aControlCallTakesTimeAndADeadNeighbourASecond() {
        assertThat(timeOf(() -> near.rc(DEFAULTS))).isEqualTo(Duration.ofNanos(250_000));
        RcQueuePair pair = near.rc(DEFAULTS);
        QueuePairAddress peer = far.rc(DEFAULTS).address();
        simulation.crash(far.device);

        assertThat(timeOf(() -> assertThatThrownBy(() -> pair.connect(peer)).hasMessageContaining("ARP")))
                .isGreaterThan(Duration.ofSeconds(1));
    }

    @Test
    void regionsAndQueuesCountAgainstTheLockedMemoryUntilTheyClose() {
        CompletionQueue large = near.device.newCompletionQueue(32_768);
        assertThatThrownBy(() -> near.region(3 << 20))
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        failure -> assertThat(failure.kind()).isEqualTo(RdmaException.Kind.EXHAUSTED))
                .hasMessageContaining("locked memory");

        large.close();
        near.region(3 << 20);
        assertThatThrownBy(() -> near.device.newCompletionQueue(32_768)).hasMessageContaining("completion queue");
    }

    @Test
    void aShortTimeoutIsRaisedToTheFloor() {
        RcQueuePair pair = near.rc(DEFAULTS.toBuilder().timeout(8).retryCount(1).build());
        Host.join(pair, far.rc(DEFAULTS));
        simulation.crash(far.device);
        pair.trySend(1, near.memory, 0, 8);

        assertThat(timeOf(() -> near.expect(1, Status.RETRY_EXC_ERR)))
                .isGreaterThanOrEqualTo(Duration.ofMillis(2 * 537));
        assertThat(near.device.supports(Capability.EXACT_TIMEOUTS)).isFalse();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSharedReceiveIsLostUnlessItsQueuePairWaitsForTheLateFlush(boolean waits) throws InterruptedException {
        SharedReceiveQueue shared = far.domain.newSharedReceiveQueue(4, 1);
        shared.tryReceive(5, far.memory, 0, 4096);
        RcQueuePair sender = near.rc(DEFAULTS);
        RcQueuePair receiver =
                far.rc(DEFAULTS.toBuilder().sharedReceiveQueue(shared).build());
        Host.join(sender, receiver);
        simulation.dropNext(packet -> packet.kind().equals("SEND_LAST"));
        sender.trySend(1, near.memory, 0, 2000);
        simulation.runFor(Duration.ofNanos(20_000));

        receiver.modify(QueuePairState.ERROR);
        if (waits) {
            assertThat(timeOf(() -> far.expect(5, Status.WR_FLUSH_ERR))).isGreaterThan(Duration.ofMillis(19));
            far.expectEvent(EventType.QP_LAST_WQE_REACHED);
        }
        receiver.close();

        far.expectNothing();
        assertThat(far.device.counters().get("receives.lost")).isEqualTo(waits ? 0 : 1);
    }

    @Test
    void aPortTellsOfEachChangeAndTheDefaultPathFollows() throws InterruptedException {
        LocalPath first = far.device.defaultPath();
        simulation.setPortUp(far.device, false);
        far.expectEvent(EventType.PORT_ERR);
        assertThat(far.device.ports().getFirst().state()).isEqualTo(PortState.DOWN);
        simulation.setPortUp(far.device, true);
        far.expectEvent(EventType.PORT_ACTIVE);
        simulation.changeGid(far.device);
        far.expectEvent(EventType.GID_CHANGE);
        simulation.changeLid(far.device);
        far.expectEvent(EventType.LID_CHANGE);

        LocalPath now = far.device.defaultPath();
        assertThat(now.gid().gid()).isNotEqualTo(first.gid().gid());
        assertThat(now.gid().index()).isNotEqualTo(first.gid().index());
        assertThat(now.port().lid()).isNotEqualTo(first.port().lid());
        RcQueuePair pair = near.rc(DEFAULTS);
        Host.join(pair, far.rc(DEFAULTS));
        near.warmUp(pair, far.memory.remote());
    }
}

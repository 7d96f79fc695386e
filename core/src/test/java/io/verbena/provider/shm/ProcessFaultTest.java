package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.EventType;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Tests against a real second process that is stopped, is killed or exits. */
class ProcessFaultTest {
    private final Device device = Device.open("shm");
    private final Host host = Host.on(device);

    @AfterEach
    void close() {
        device.close();
    }

    @Test
    void oneSidedOperationsNeedNoThreadOfTheTarget() throws Exception {
        try (var peer = new PeerProcess(host, QueuePairOptions.defaults())) {
            ProcessResources.await(() -> device.counters().get("peers.regions_mapped") > 0);
            assertThat(device.counters().get("peers.regions_mapped")).isEqualTo(1);
            byte[] data = host.fill(0, 1000, 1);
            peer.child.pause();

            peer.pair.tryWrite(1, host.memory, 0, 1000, peer.memory, 0);
            peer.pair.tryFetchAndAdd(2, host.memory, 2000, peer.memory, 2000, 5);
            peer.pair.tryRead(3, host.memory, 3000, 8, peer.memory, 2000);

            for (int id = 1; id <= 3; id++) host.expect(id, Status.SUCCESS);
            assertThat(host.memory.segment().get(JAVA_LONG, 3000)).isEqualTo(5);
            peer.child.resume();
            assertThat(peer.command("checksum")).isEqualTo("" + Arrays.hashCode(data));
        }
    }

    @Test
    void aShortPauseLosesNothing() throws Exception {
        try (var peer = new PeerProcess(host, QueuePairOptions.defaults())) {
            peer.command("receive");
            byte[] data = host.fill(0, 1000, 1);
            peer.child.pause();
            peer.pair.trySend(1, host.memory, 0, 500_000);
            assertThat(host.completions.await(_ -> {}, 1, Duration.ofSeconds(1)))
                    .isZero();

            peer.child.resume();

            host.expect(1, Opcode.SEND);
            assertThat(peer.command("checksum")).isEqualTo("" + Arrays.hashCode(data));
        }
    }

    @Test
    void aLongPauseFailsTheRequestAndTheWokenPeerDoesNotRunIt() throws Exception {
        try (var peer = new PeerProcess(host, QueuePairOptions.defaults())) {
            host.shortenTimeout(peer.pair, 14, 2);
            peer.command("receive");
            host.fill(0, 1000, 1);
            peer.child.pause();

            peer.pair.trySend(1, host.memory, 0, 1000);

            host.expect(1, Status.RETRY_EXC_ERR);
            peer.child.resume();
            assertThat(peer.command("completions")).isEqualTo("0");
            assertThat(peer.command("checksum")).isEqualTo("" + Arrays.hashCode(new byte[1000]));
            assertThat(peer.command("send")).isEqualTo("false");
        }
    }

    @Test
    void aKilledPeerGivesOneErrorAndAFlushAndOtherPeersGoOn() throws Exception {
        QueuePairOptions noTimeout = QueuePairOptions.builder().timeout(0).build();
        try (var victim = new PeerProcess(host, noTimeout);
                var survivor = new PeerProcess(host, noTimeout)) {
            for (int id = 0; id < 3; id++) {
                victim.pair.trySend(id, host.memory, 0, 8); // The peer has posted no receive, so these SENDs wait.
                victim.pair.tryReceive(10 + id, host.memory, 0, 8);
            }
            host.expectNothing();

            victim.child.kill();

            List<Completion> ended = Stream.generate(host::next).limit(6).toList();
            assertThat(ended.stream().filter(each -> !each.isReceive()).map(Completion::status))
                    .containsExactly(Status.RETRY_EXC_ERR, Status.WR_FLUSH_ERR, Status.WR_FLUSH_ERR);
            assertThat(ended.stream().filter(Completion::isReceive).map(Completion::status))
                    .containsOnly(Status.WR_FLUSH_ERR)
                    .hasSize(3);
            host.expectNothing();
            host.warmUp(survivor.pair, survivor.memory);
        }
    }

    @Test
    void aPeerKilledInMidFloodLeavesNoTornMessageAndNoStuckReader() throws Exception {
        try (var peer = new PeerProcess(host, QueuePairOptions.defaults())) {
            for (int id = 0; id < 20; id++)
                peer.pair.tryReceive(id, host.memory, (long) id * PeerProcess.FLOOD_BYTES, PeerProcess.FLOOD_BYTES);
            peer.child.println("flood");

            int received = 0;
            Completion completion = host.next();
            for (; completion.isSuccess(); completion = host.next()) {
                long offset = completion.id() * PeerProcess.FLOOD_BYTES;
                byte[] expected = new byte[PeerProcess.FLOOD_BYTES];
                Arrays.fill(expected, (byte) received);
                assertThat(host.bytes(offset, PeerProcess.FLOOD_BYTES)).isEqualTo(expected);
                peer.pair.tryReceive(completion.id(), host.memory, offset, PeerProcess.FLOOD_BYTES);
                if (++received == 500) peer.child.handle().destroyForcibly();
            }

            assertThat(received).isGreaterThanOrEqualTo(500);
            assertThat(completion.status()).isEqualTo(Status.WR_FLUSH_ERR);
            host.expectEvent(EventType.QP_FATAL);
        }
    }

    @Test
    void aPeerThatClosesInOrderIsNoticedOnlyByTheNextRequestAsOnANic() throws Exception {
        try (var peer = new PeerProcess(host, QueuePairOptions.defaults())) {
            peer.pair.tryReceive(1, host.memory, 0, 8);
            peer.child.println("close");
            peer.child.awaitSuccess();
            host.expectNothing();

            peer.pair.tryRead(2, host.memory, 0, 8, peer.memory, 0);

            host.expect(2, Status.RETRY_EXC_ERR);
            host.expect(1, Status.WR_FLUSH_ERR);
        }
    }

    @Test
    void aKilledPeerLeavesNoMappingSocketOrFileBehind() throws Exception {
        List<String> before = ProcessResources.now();
        try (var peer = new PeerProcess(host, QueuePairOptions.defaults())) {
            assertThat(ProcessResources.now()).hasSizeGreaterThan(before.size());
            assertThat(Files.readString(Path.of("/proc", "" + peer.child.pid(), "maps")))
                    .doesNotContain("/dev/shm");
            String socketName = PeerLinks.socketName(
                    peer.pair.attributes().route().destinationGid().orElseThrow());

            peer.child.kill();

            host.expectEvent(EventType.QP_FATAL);
            assertThat(Files.readString(Path.of("/proc/net/unix"))).doesNotContain(socketName);
            ProcessResources.awaitReturnTo(before);
        }
    }

    @Test
    void aPeerThatLacksAReceiveIsWaitedForOnlyWhileItRuns() throws Exception {
        try (var peer = new PeerProcess(
                host, QueuePairOptions.builder().timeout(18).retryCount(1).build())) {
            peer.pair.trySend(1, host.memory, 0, 8);
            // A silent peer would use up the retries in 2.1 s.
            assertThat(host.completions.await(_ -> {}, 1, Duration.ofSeconds(4)))
                    .isZero();

            peer.child.pause();
            host.expect(1, Status.RETRY_EXC_ERR);
        }
    }

    @Test
    void aFailedPairSettlesOnlyWhenItsPeerHasClosedOrDied() throws Exception {
        try (var leaving = new PeerProcess(host, QueuePairOptions.defaults());
                var dying = new PeerProcess(host, QueuePairOptions.defaults())) {
            for (PeerProcess peer : List.of(leaving, dying)) {
                // Until a message has come from the peer, the pair may not know that the peer can write to it.
                peer.pair.tryReceive(1, host.memory, 0, 8);
                assertThat(peer.command("send")).isEqualTo("true");
                host.expect(1, Opcode.RECEIVE);
                peer.pair.modify(QueuePairState.ERROR);
                assertThat(peer.pair.isSettled()).isFalse();
            }
            assertThat(leaving.command("send")).isEqualTo("false");
            dying.child.kill();

            ProcessResources.await(dying.pair::isSettled);
            assertThat(List.of(leaving, dying)).allMatch(peer -> peer.pair.isSettled());
        }
    }
}

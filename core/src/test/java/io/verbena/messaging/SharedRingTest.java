package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.channel.RingFrameChannel;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages on {@code shm} lie in a ring that the sender writes and the handler reads. */
class SharedRingTest {
    private static final int SLOTS = RingFrameChannel.MIN_CAPACITY / 64;
    private static final long RELEASED = 256;

    private final Testbed bed = new Testbed(Testbed.Kind.SHM);
    private final Node sender = new Node(bed);
    private final Node receiver = new Node(bed);
    private final Peer peer = sender.connect(receiver);
    private final FrameChannel ring = peer.session.channel();

    @AfterEach
    void close() {
        sender.endpoint.abort();
        receiver.endpoint.abort();
        bed.close();
    }

    private void sendAlone(byte[] bytes) {
        int before = sender.results.size();
        peer.trySend(bytes);
        bed.until(() -> sender.results.size() > before);
    }

    @Test
    void theHandlerReadsTheVeryMemoryThatWasClaimed() {
        SendClaim claim = peer.tryClaim(8);
        MemorySegment room = claim.segment();
        claim.commit();
        List<Long> seen = new ArrayList<>();
        receiver.onMessage = message -> {
            room.set(JAVA_LONG, 0, 42);
            seen.add(message.buffer().get(JAVA_LONG, message.offset()));
        };

        sender.awaitSuccesses(1);

        assertThat(seen).containsExactly(42L);
    }

    @Test
    void aFrameKeepsItsBytes() {
        peer.trySend(new byte[] {7, 7, 7, 7, 7, 7, 7, 7});

        assertThat(ring.buffer().asSlice(4096, 24).toArray(JAVA_LONG))
                .containsExactly(0x0100_0010L, 0x0008_0001L, 0x0707_0707_0707_0707L);
    }

    /** Each word of the large messages reads as the header of an empty frame of one of the next laps. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whatEarlierMessagesOrDroppedClaimsHaveLeftInTheRingNeverPassesForAFrame(boolean isCommitted) {
        long[] headers = new long[1000];
        for (int i = 0; i < headers.length; i++) headers[i] = 77L << 32 | (long) (i / 8 % 5 + 1) << 24;
        MemorySegment misleading = MemorySegment.ofArray(headers);
        int large = isCommitted ? 40 : 0;

        for (int i = 0; i < large; i++) sendAlone(misleading.toArray(JAVA_BYTE));
        if (!isCommitted) peer.tryClaim(8000).segment().copyFrom(misleading);
        for (int i = 0; i < 3 * SLOTS; i++) sendAlone(new byte[1]);

        sender.awaitSuccesses(large + 3 * SLOTS);
        assertThat(receiver.received).hasSize(large + 3 * SLOTS);
    }

    @Test
    void messagesOfEverySizeSurviveMoreLapsThanTheStampCounts() {
        var random = new SplittableRandom(1);
        int[] next = {0};
        byte[] all = Node.bytes(1, 2 * Endpoint.EAGER_BYTES);
        receiver.onMessage = message -> assertThat(message.segment()
                        .mismatch(MemorySegment.ofArray(all).asSlice(next[0]++ % 8000, message.size())))
                .isEqualTo(-1);

        int count = 0;
        for (long bytes = 0; bytes < 300L * RingFrameChannel.MIN_CAPACITY; count++) {
            int size = random.nextInt(random.nextBoolean() ? 100 : Endpoint.EAGER_BYTES + 1);
            int offset = count % 8000;
            sender.send(() -> peer.trySend(MemorySegment.ofArray(all), offset, size));
            bytes += size;
        }

        sender.awaitSuccesses(count);
        assertThat(next[0]).isEqualTo(count);
    }

    @Test
    void aSegmentThatIsKeptPastTheHandlersCallIsReadOnlyAndThrowsOnceThePeerHasGone() {
        List<MemorySegment> kept = new ArrayList<>();
        receiver.onMessage = message -> {
            kept.add(message.segment());
            message.sender().abort();
            assertThat(message.toByteArray()).as("within the call").containsExactly(5);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> kept.getFirst().fill((byte) 0));
        };

        peer.trySend(new byte[] {5});
        bed.until(() -> !receiver.disconnected.isEmpty() && !sender.disconnected.isEmpty());

        assertThatIllegalStateException().isThrownBy(() -> kept.getFirst().get(JAVA_BYTE, 0));
        assertThatIllegalStateException().isThrownBy(() -> ring.buffer().get(JAVA_BYTE, 0));
    }

    @Test
    void aFrameLongerThanAnyMayBeEndsTheConnection() {
        ring.buffer().set(JAVA_LONG, ring.claim(8) - 8L, 0x01FF_FFFFL);

        bed.until(() -> !receiver.disconnected.isEmpty());

        assertThat(receiver.disconnected.getFirst().failure().orElseThrow()).hasMessageContaining("corrupted");
    }

    @Test
    void aPeerThatReleasesMoreThanWasWrittenEndsTheConnection() {
        sendAlone(new byte[1]);
        MemorySegment receiversArea = receiver.peerFor(sender).session.channel().buffer();

        for (int i = 0;
                i < 2 * SLOTS && sender.disconnected.isEmpty() && peer.failure().isEmpty();
                i++) {
            receiversArea.set(JAVA_LONG, RELEASED, 1L << 40);
            sendAlone(new byte[1]);
        }

        assertThat(peer.failure().orElseThrow()).hasMessageContaining("corrupted");
    }

    @Test
    void aHeaderThatChangesAfterItWasCheckedIsNotReadAgain() {
        var backlog = new DeferredRecordBuffer(sender.endpoint.shared.contextState.backlogs);
        long checked = RecordFormat.header(RecordFormat.EAGER, 0, 8, 0);

        backlog.add(checked, MemorySegment.ofArray(new long[] {-1, 0}), 0);

        assertThat(backlog.memory().get(RecordFormat.WORD, backlog.head())).isEqualTo(checked);
    }

    @Test
    void aLargeLeaseIsDeliveredByOnePollOnceItsMemoryIsMapped() {
        try (Lease lease = sender.context.lease(100_000)) {
            for (int sent = 1; sent <= 3; sent++) {
                peer.trySend(lease);
                sender.awaitSuccesses(sent);
                bed.pass(Duration.ofMillis(50));
            }
            sendAlone(new byte[1]);

            peer.trySend(lease);
            receiver.endpoint.poll();

            assertThat(receiver.received).hasSize(5);
        }
    }

    @Test
    void aSenderThatDoesNotPollIsPushedBackAtTheSameCountHoweverFastThePeerIs() {
        Node limited = new Node(bed, Node.options().maxInFlight(8).queueDepth(5));
        Peer toReceiver = limited.connect(receiver);

        int accepted = 0;
        for (; toReceiver.trySend(new byte[1]) != Peer.BACK_PRESSURED; accepted++) {
            toReceiver.flush();
            while (receiver.received.size() <= accepted) receiver.endpoint.poll();
        }

        assertThat(accepted).isEqualTo(13);
        limited.awaitSuccesses(13);
        limited.endpoint.abort();
    }

    @Test
    void idlePeersAreNotPolledAndWakeWithTheirNextMessage() {
        List<Node> idle = Stream.generate(() -> new Node(bed)).limit(5).toList();
        List<Peer> peers = idle.stream().map(node -> node.connect(receiver)).toList();

        for (int round = 1; round <= 3; round++) {
            while (idle.stream().anyMatch(node -> isPolled(receiver.peerFor(node)))) sendAlone(new byte[1]);
            for (Peer each : peers) each.trySend(new byte[2]);
            for (Node node : idle) node.awaitSuccesses(round);
        }

        assertThat(receiver.received).filteredOn(it -> it.bytes().length == 2).hasSize(15);
        idle.forEach(node -> node.endpoint.abort());
    }

    private static boolean isPolled(Peer peer) {
        return (Boolean)
                assertThat(peer.session.channel()).extracting("isActive").actual();
    }

    @Test
    void aQuietDeviceIsHeardBesideABusyRing() {
        Node both = new Node(bed, bed.newContextOn("shm,udp", Testbed.options()), Node.options());
        Node remote = new Node(bed, bed.newContextOn("udp", Testbed.options()), Node.options());
        Peer busy = sender.connect(both);
        Peer quiet = remote.connect(both);
        assertThat(List.of(busy, quiet))
                .map(it -> it.path().orElseThrow().device())
                .containsExactly("shm", "udp");
        Runnable keepBusy = () -> {
            busy.trySend(new byte[0]);
            Stream.of(sender, both, remote).forEach(node -> node.endpoint.poll());
        };

        for (int round = 1; round <= 3; round++) {
            for (long start = System.nanoTime(); System.nanoTime() - start < 20_000_000; ) keepBusy.run();
            quiet.trySend(new byte[1]);
            while (remote.results.size() < round) keepBusy.run();
        }

        remote.awaitSuccesses(3);
        both.endpoint.abort();
        remote.endpoint.abort();
    }
}

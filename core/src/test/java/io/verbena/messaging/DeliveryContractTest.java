package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class DeliveryContractTest extends MessagingContract {
    @Test
    void messagesOfEverySizeArriveOnceAndInOrderWithOneResultEach() {
        Node near = node();
        Node far = node();
        int[] sizes = {
            0, 1, 7, 8, 9, 247, 248, 249, 4096, 8191, 8192, 8193, 3, 262_144, 262_145, 0, 1_100_000, 5, 20_000
        };
        Peer peer = near.endpoint.connect(far.endpoint.address());
        List<Long> handles = new ArrayList<>();
        for (int round = 0; round < 2; round++) { // First while connecting, then while connected.
            for (int size : sizes) handles.add(near.send(() -> peer.trySend(Node.bytes(handles.size(), size))));
            near.awaitSuccesses(handles.size());
        }

        assertThat(near.results).extracting(Node.Result::handle).isEqualTo(handles);
        assertThat(handles).doesNotHaveDuplicates().allMatch(handle -> handle > 0);
        assertThat(far.received)
                .hasSameSizeAs(handles)
                .extracting(Node.Received::id)
                .doesNotHaveDuplicates();
        for (int i = 0; i < handles.size(); i++) {
            assertThat(far.received.get(i).bytes()).isEqualTo(Node.bytes(i, sizes[i % sizes.length]));
            assertThat(far.received.get(i).sender().identity())
                    .isEqualTo(near.endpoint.address().identity());
        }
        assertThat(peer.counters().get("messages.succeeded")).isEqualTo(handles.size());
        assertThat(far.peerFor(near).counters().get("bytes.received"))
                .isEqualTo(2L * IntStream.of(sizes).sum());
    }

    @Test
    void aBurstOfSmallMessagesSharesFramesAndTheirBufferIsFreeAtOnce() {
        Node near = node();
        Node far = node();
        Peer peer = near.connect(far);
        ByteBuffer reused = ByteBuffer.allocate(4);
        for (int i = 0; i < 10_000; i++) {
            reused.putInt(0, i);
            near.send(() -> peer.trySend(reused));
        }
        near.awaitSuccesses(10_000);

        assertThat(far.received.stream()
                        .map(message -> ByteBuffer.wrap(message.bytes()).getInt())
                        .toList())
                .isEqualTo(IntStream.range(0, 10_000).boxed().toList());
        assertThat(peer.counters().get("frames.sent")).isLessThan(1000);
    }

    @Test
    void aListOfPiecesOfAnyKindArrivesAsOneMessageWithItsId() {
        Node near = node(Node.options().checksums(true));
        Node far = node();
        Peer peer = near.connect(far);
        for (int piece : new int[] {100, 70_001}) {
            byte[] whole = Node.bytes(piece, 5 * piece);
            UUID id = new UUID(piece, -1);
            try (Lease lease = near.context.lease(piece + 3L);
                    Arena arena = Arena.ofConfined()) {
                MemorySegment.copy(whole, 2 * piece, lease.segment(), JAVA_BYTE, 3, piece);
                peer.trySend(new Draft()
                        .id(id)
                        .add(Arrays.copyOf(whole, piece))
                        .add(ByteBuffer.allocateDirect(piece)
                                .put(whole, piece, piece)
                                .flip())
                        .add(new byte[0])
                        .add(lease, 3, piece)
                        .add(arena.allocateFrom(JAVA_BYTE, whole), 3L * piece, piece)
                        .add(ByteBuffer.wrap(whole, 4 * piece, piece).asReadOnlyBuffer()));
                near.awaitSuccesses(near.results.size() + 1);
            }
            assertThat(far.received.getLast().id()).isEqualTo(id);
            assertThat(far.received.getLast().bytes()).isEqualTo(whole);
        }
    }

    @Test
    void oneLeaseGoesToManyPeersAndMayBeClosedAtOnce() {
        Node near = node();
        List<Node> others = List.of(node(), node(), near);
        List<Peer> peers = others.stream().map(near::connect).toList();
        try (Lease lease = near.context.lease(LARGE)) {
            lease.segment().copyFrom(MemorySegment.ofArray(Node.bytes(1, LARGE)));
            peers.forEach(peer -> peer.trySend(lease));
        }
        try (Lease next = near.context.lease(LARGE)) {
            next.segment().fill((byte) 0);
            near.awaitSuccesses(3);
        }
        for (Node other : others) assertThat(other.received.getFirst().bytes()).isEqualTo(Node.bytes(1, LARGE));
    }

    @Test
    void aKeptMessageOutlivesLaterOnesAndItsEndpoint() {
        Node near = node();
        Node far = node();
        List<Lease> kept = new ArrayList<>();
        List<Message> seen = new ArrayList<>();
        far.onMessage = message -> {
            kept.add(message.keep());
            seen.add(message);
        };
        Peer peer = near.connect(far);
        int[] sizes = {LARGE, 10, LARGE, 0};
        for (int i = 0; i < sizes.length; i++) peer.trySend(Node.bytes(i, sizes[i]));
        near.awaitSuccesses(4);
        far.peerFor(near).abort();
        far.context.close();

        assertThatThrownBy(seen.getFirst()::segment).hasMessageContaining("keep()");
        for (int i = 0; i < sizes.length; i++) {
            assertThat(kept.get(i).segment().toArray(JAVA_BYTE)).isEqualTo(Node.bytes(i, sizes[i]));
        }
        kept.forEach(Lease::close);
    }

    @Test
    void aDraftCanBeReusedAtOnce() {
        Node far = node();
        Peer peer = node().connect(far);
        var draft = new Draft();
        byte[] header = {7};
        List<UUID> orders = List.of(new UUID(1, 2), new UUID(3, 4));
        for (UUID orderId : orders) {
            byte[] body = {(byte) orderId.getLeastSignificantBits()};
            peer.trySend(draft.clear().id(orderId).add(header).add(body));
        }

        bed.until(() -> far.received.size() == 2);
        assertThat(far.received).map(message -> message.id()).isEqualTo(orders);
        assertThat(far.received.getLast().bytes()).containsExactly(7, 4);
    }

    @Test
    void aLargeMessageGoesStraightIntoTheReceiversOwnMemory() {
        Node near = node();
        Node far = node();
        Peer peer = near.connect(far);
        long ownReceives = takenByReceives(far, "pool.mapped_bytes");
        try (Arena arena = Arena.ofShared()) {
            MemorySegment own = arena.allocate(2L * LARGE);
            try (Lease registered = far.context.register(own)) {
                far.buffers = announced -> registered.slice(announced.idLow(), LARGE);
                peer.trySend(new Draft().id(0, 17).add(Node.bytes(1, LARGE)));
                peer.trySend(new Draft().id(0, 0).add(new byte[LARGE + 1]));
                bed.until(() -> near.results.size() == 2);
            }
            assertThat(own.asSlice(17, LARGE).toArray(JAVA_BYTE)).isEqualTo(Node.bytes(1, LARGE));
        }
        assertThat(far.received).hasSize(1);
        assertThat(far.context.counters().get("pool.mapped_bytes")).isEqualTo(ownReceives);
        assertFailed(near.results.getLast(), RdmaException.Kind.REFUSED, "no buffer");
    }

    @Test
    void aMessageOverTheReceiversLimitIsRefusedAndTheRestGoOn() {
        Node near = node();
        Node far = node(Node.options().maxMessageBytes(100));
        Peer peer = near.connect(far);
        long ownReceives = takenByReceives(far, "pool.mapped_bytes");
        for (int size : new int[] {100, 101, LARGE, 1}) peer.trySend(new byte[size]);
        bed.until(() -> near.results.size() == 4);

        assertFailed(near.results.get(1), RdmaException.Kind.REFUSED, "takes at most 100");
        assertFailed(near.results.get(2), RdmaException.Kind.REFUSED, "maxMessageBytes");
        assertThat(far.received).extracting(message -> message.bytes().length).containsExactly(100, 1);
        assertThat(far.context.counters().get("pool.mapped_bytes")).isEqualTo(ownReceives);
    }

    @Test
    void aMessageLargerThanTheReceiversPoolIsRefused() {
        Node near = node();
        Node far = node(Testbed.options().poolBytes(4 << 20), Node.options());
        Peer peer = near.connect(far);
        peer.trySend(new byte[16 << 20]);
        peer.trySend(Node.bytes(1, LARGE));
        bed.until(() -> near.results.size() == 2);

        assertFailed(near.results.getFirst(), RdmaException.Kind.REFUSED, "poolBytes");
        assertThat(near.results.getLast().failure()).isNull();
        assertThat(far.received).extracting(Node.Received::bytes).containsExactly(Node.bytes(1, LARGE));
    }

    @Test
    void withChecksumsBytesThatChangeOnTheWayAreNotDelivered() {
        Node near = node(Node.options().checksums(true));
        Node far = node();
        Peer peer = near.connect(far);
        try (Lease lease = near.context.lease(LARGE)) {
            peer.trySend(lease); // On a NIC the first message waits for its window, and so for its checksum.
            near.awaitSuccesses(1);
            near.results.clear();
            far.received.clear();
            peer.trySend(lease);
            lease.segment().set(JAVA_BYTE, 1234, (byte) 1);
            peer.trySend(lease);
            bed.until(() -> near.results.size() == 2);
        }
        // A lease that travels in frames had that byte copied before it changed.
        if (leasesAreRead()) assertFailed(near.results.getFirst(), RdmaException.Kind.REFUSED, "checksum");
        else assertThat(far.received.removeFirst().bytes()).containsOnly(0);
        assertThat(near.results.getLast().failure()).isNull();
        assertThat(far.received).hasSize(1);
    }

    @Test
    void memoryThatIsFreedUnderASendFailsOnlyThatSend() {
        Node near = node();
        Node far = node();
        Peer peer = near.connect(far);
        try (Arena arena = Arena.ofConfined()) {
            peer.trySend(arena.allocate(4 << 20));
        }
        peer.trySend(new byte[3]);
        bed.until(() -> near.results.size() == 2);

        assertFailed(near.results.getFirst(), RdmaException.Kind.REFUSED, "could not be used");
        assertThat(far.received).extracting(message -> message.bytes().length).containsExactly(3);
    }

    @Test
    void aHandlerThatThrowsLosesNothing() {
        Node near = node();
        Node far = node();
        Peer peer = near.connect(far);
        Consumer<Message> record = far.onMessage;
        far.onMessage = record.andThen(_ -> far.endpoint.poll());
        for (int i = 0; i < 3; i++) peer.trySend(new byte[i]);

        assertThatThrownBy(() -> bed.until(() -> false)).hasMessageContaining("A handler cannot poll");
        far.onMessage = record;
        near.awaitSuccesses(3);
        assertThat(far.received).extracting(message -> message.bytes().length).containsExactly(0, 1, 2);
    }

    @Test
    void aPausedReceiverHoldsBackOnlyItsOwnSender() {
        Node near = node(Node.options().maxInFlight(8).queueDepth(4));
        Node slow = node();
        Node other = node();
        Peer toSlow = near.connect(slow);
        slow.peerFor(near).pause();
        slow.onMessage = slow.onMessage.andThen(message ->
                assertThat(message.segment().asByteBuffer().isDirect()).isTrue());
        int accepted = 0;
        for (int round = 0; round < 3; round++) {
            while (toSlow.trySend(Node.bytes(accepted, accepted == 5 ? LARGE : 100)) > 0) accepted++;
            bed.pass(Duration.ofMillis(20));
        }
        assertThat(accepted).isBetween(8, 12);

        near.connect(other).trySend(new byte[LARGE]);
        other.connect(slow).trySend(new byte[LARGE]);
        near.awaitSuccesses(1);
        other.awaitSuccesses(1);
        assertThat(slow.received).hasSize(1);

        int timesWritable = near.timesWritable;
        slow.peerFor(near).resume();
        near.awaitSuccesses(1 + accepted);
        assertThat(near.timesWritable).isEqualTo(timesWritable + 1);
        for (int i = 0; i < accepted; i++) {
            assertThat(slow.received.get(1 + i).bytes()).isEqualTo(Node.bytes(i, i == 5 ? LARGE : 100));
        }
        assertThat(toSlow.counters().get("messages.back_pressured")).isEqualTo(3);
    }

    @Test
    void aReceiverThatDoesNotPollIsWaitedForBeyondThePeerTimeout() {
        Duration timeout = Testbed.SHORT_TIMEOUT;
        Node near = node(Testbed.options().peerTimeout(timeout), Node.options());
        Node far = node(Node.options().receiveDepth(2));
        Peer peer = near.connect(far);
        far.stopPolling();
        for (int i = 0; i < 20; i++) peer.trySend(Node.bytes(i, 5000));
        bed.pass(timeout.multipliedBy(2));
        assertThat(near.results).isEmpty();

        far.startPolling();
        near.awaitSuccesses(20);
    }

    @Test
    void twoPeersThatFillTheirPoolsForEachOtherDoNotDeadlock() {
        List<Node> both = Stream.generate(() -> node(Testbed.options().poolBytes(4 << 20), Node.options()))
                .limit(2)
                .toList();
        both.getFirst().connect(both.getLast());
        byte[] ordinary = new byte[LARGE];
        int[] sent = new int[2];
        bed.until(() -> {
            for (int i = 0; i < 2; i++) {
                Node node = both.get(i);
                Peer peer = node.connected.getFirst();
                for (Lease lease; sent[i] < 24 && (lease = node.context.tryLease(LARGE)) != null; sent[i] += 2) {
                    assertThat(List.of(peer.trySend(ordinary), peer.trySend(lease)))
                            .allMatch(handle -> handle > 0);
                    lease.close();
                }
            }
            return both.stream().allMatch(node -> node.results.size() == 24);
        });
        for (Node node : both) {
            node.awaitSuccesses(24);
            assertThat(node.context.counters().get("pool.shortages")).isPositive();
            assertThat(node.context.counters().get("pool.mapped_bytes")).isLessThanOrEqualTo(4 << 20);
        }
    }

    @Test
    void aHugeMessageTakesLittleMemoryAtItsSenderAndDoesNotStallOtherPeers() {
        Node near = node();
        Node far = node();
        Node other = node();
        Peer toFar = near.connect(far);
        Peer toOther = near.connect(other);
        toFar.trySend(new byte[(kind == Testbed.Kind.RXE ? 6 : 24) << 20]);
        toOther.trySend(new byte[1]);
        near.awaitSuccesses(2);

        assertThat(near.results).extracting(Node.Result::peer).containsExactly(toOther, toFar);
        assertThat(near.context.counters().get("pool.mapped_bytes")).isLessThan(3 << 20);
    }
}

package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.connection.PeerConnector;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import io.verbena.verbs.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a peer can reach of an endpoint's memory, and how much of it a peer can take. */
class MemoryContractTest extends MessagingContract {
    private static final int SMALL_POOL = 16 << 20;

    private Node nodeWithSmallPool() {
        return node(Testbed.options().poolBytes(SMALL_POOL), Node.options());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void outsideShmTheKeyOfTheSlabThatAMessageLayInReadsNothing(boolean isOwnMemory) {
        Node near = node();
        Node far = node();
        Peer peer = near.connect(far);
        FrameChannel back = far.peerFor(near).session.channel();
        Block copy = InternalAccess.contextState(far.context).leases.tryLease(1);
        try (Lease whole =
                isOwnMemory ? near.context.register(Arena.ofAuto().allocate(LARGE)) : near.context.lease(LARGE)) {
            whole.segment().fill((byte) 7);
            peer.trySend(whole, 0, LARGE / 2);
            near.awaitSuccesses(1);
            Block block = InternalAccess.block(whole, InternalAccess.contextState(near.context));
            RemoteRegion slab = block.remote(peer.session.channel().adapter());
            copy.segment().set(JAVA_BYTE, 0, (byte) 0);

            back.read(FrameWriter.NO_TOKEN, copy, 0, 1, slab.address() + block.offset() + LARGE - 1, slab.key());

            bed.until(() -> !far.disconnected.isEmpty() || copy.segment().get(JAVA_BYTE, 0) == 7);
            assertThat(copy.segment().get(JAVA_BYTE, 0) == 7).isEqualTo(kind == Testbed.Kind.SHM);
        } finally {
            copy.release();
        }
    }

    @Test
    void pausedPeersAreHeldBackWithinThePoolAndLoseNothing() {
        Node slow = nodeWithSmallPool();
        List<Node> senders = Stream.generate(this::node).limit(3).toList();
        int count = 40;
        senders.forEach(sender -> sender.connect(slow));
        long ownReceives = takenByReceives(slow, "pool.mapped_bytes");
        // A burst first, so that there is competition for the one wide window that this pool has.
        for (Node sender : senders) {
            Peer peer = sender.peerFor(slow);
            for (int i = 0; i < 8; i++) peer.trySend(new byte[8000]);
            sender.awaitSuccesses(8);
            slow.peerFor(sender).pause();
            for (int i = 0; i < count; i++)
                assertThat(peer.trySend(Node.bytes(i, 8000))).isPositive();
        }
        slow.received.clear();
        bed.pass(Duration.ofMillis(50));

        assertThat(slow.context.counters().get("pool.mapped_bytes")).isLessThanOrEqualTo(ownReceives + SMALL_POOL / 32);
        assertThat(senders).allMatch(sender -> sender.leasedBytes() > 0, "counts the copies that wait");
        slow.connected.forEach(Peer::resume);
        for (Node sender : senders) {
            sender.awaitSuccesses(8 + count);
            assertThat(slow.received)
                    .filteredOn(message -> message.sender().equals(slow.peerFor(sender)))
                    .extracting(Node.Received::bytes)
                    .containsExactlyElementsOf(IntStream.range(0, count)
                            .mapToObj(i -> Node.bytes(i, 8000))
                            .toList());
        }
    }

    @Test
    void copiesThatWaitForASlowPeerLeaveThePoolToOthers() {
        Node near = node(Testbed.options().poolBytes(SMALL_POOL), Node.options().queueDepth(1024));
        Node slow = node();
        Peer toSlow = near.connect(slow);
        slow.peerFor(near).pause();
        int accepted = 0;
        while (toSlow.trySend(new byte[8000]) > 0) accepted++;
        assertThat(accepted).isLessThan(near.endpoint.options().queueDepth());
        assertThat(accepted * 8000).as("more than the share for copies holds").isGreaterThan(SMALL_POOL / 32 * 3);
        near.context.lease(SMALL_POOL / 4).close();

        Peer toOther = near.connect(node());
        near.send(() -> toOther.trySend(new byte[LARGE]));
        near.send(() -> toOther.trySend(new byte[8000]));
        near.awaitSuccesses(2);

        while (toSlow.trySend(new byte[8000]) > 0) accepted++;
        int timesWritable = near.timesWritable;
        slow.peerFor(near).resume();
        near.awaitSuccesses(2 + accepted);
        assertThat(near.timesWritable).isGreaterThan(timesWritable);
    }

    @Test
    void aMessageThatStreamsLeaveNoRoomForIsRefusedAndOthersArrive() {
        Node near = node();
        Node far = nodeWithSmallPool();
        // On a NIC without shared receive queues the connection reserves blocks too, so it comes first.
        Peer peer = near.connect(far);
        BlockPool arrivals = InternalAccess.contextState(far.context).arrivals;
        while (arrivals.tryReserve(1 << 20))
            assertThat(arrivals.unreservedBytes()).isPositive();

        peer.trySend(new byte[4 << 20]);
        peer.trySend(new byte[LARGE]);

        bed.until(() -> near.results.size() == 2);
        assertFailed(near.results.getFirst(), RdmaException.Kind.REFUSED, "poolBytes");
        assertThat(far.received).hasSize(1);
    }

    @Test
    void aFileThatIsMappedForReadingCanBeSent(@TempDir Path folder) throws IOException {
        Node near = node();
        Node far = node();
        Path file = Files.write(folder.resolve("message"), Node.bytes(1, LARGE));
        try (Arena arena = Arena.ofShared();
                FileChannel channel = FileChannel.open(file);
                Lease lease = near.context.register(channel.map(FileChannel.MapMode.READ_ONLY, 0, LARGE, arena))) {
            near.connect(far).trySend(lease);
            near.awaitSuccesses(1);
        }

        assertThat(far.received).extracting(Node.Received::bytes).containsExactly(Node.bytes(1, LARGE));
    }

    @Test
    void aDeviceWhoseKeysAreSlowSendsLargeMessagesInFrames() {
        Node near = node();
        Peer peer = near.connect(node());
        try (Lease lease = near.context.lease(LARGE)) {
            peer.trySend(lease);
        }

        near.awaitSuccesses(1);

        assertThat(peer.counters().get("frames.sent") < LARGE / PeerConnector.FRAME_BYTES)
                .isEqualTo(leasesAreRead());
    }
}

package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Access;
import io.verbena.base.RdmaException;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** What a channel means, on every provider. After each test, every buffer must come back. */
@ParameterizedClass
@MethodSource("io.verbena.transport.Testbed$Kind#chosen")
class ChannelContractTest {
    @Parameter
    Testbed.Kind kind;

    private final List<RecordingEndpoint> ends = new ArrayList<>();
    private Testbed bed;
    private RecordingEndpoint near;
    private RecordingEndpoint far;
    private Channel there;
    private Channel back;

    private RecordingEndpoint end(ContextOptions.Builder context, MultirailOptions.Builder options) {
        ends.add(new RecordingEndpoint(bed, bed.newContext(context), options));
        return ends.getLast();
    }

    @BeforeEach
    void connect() {
        bed = new Testbed(kind);
        near = end(Testbed.options(), RecordingEndpoint.options().queueDepth(16));
        far = end(Testbed.options(), RecordingEndpoint.options());
        there = near.connect(far);
        back = far.connected.getFirst();
    }

    @AfterEach
    void everyBufferComesBack() {
        try (Testbed _ = bed) {
            for (RecordingEndpoint end : ends) end.endpoint.abort();
            assertThat(ends).allMatch(end -> end.leasedBytes() == 0);
        }
    }

    private static void assertFailed(RecordingEndpoint.Result result, RdmaException.Kind kind, String... words) {
        assertThat(result.failure()).hasMessageContainingAll(words);
        assertThat(result.failure().kind()).isEqualTo(kind);
    }

    @Test
    void messagesOfEverySizeCompleteOnceAndInOrderInBothDirections() {
        List<Long> sizes = List.of(0L, 1L, 4096L, 4097L, 0L, 32_768L, 131_073L, 1_000_001L, 7L);
        for (int id = 0; id < sizes.size(); id++) {
            far.post(back, id, sizes.get(id) + id % 3 * 5000L);
            near.post(there, id, sizes.get(id));
            near.send(there, id, sizes.get(id));
            far.send(back, id, sizes.get(id));
        }
        bed.until(() ->
                ends.stream().allMatch(end -> end.sent.size() == sizes.size() && end.received.size() == sizes.size()));

        for (RecordingEndpoint end : ends) {
            assertThat(end.received).extracting(RecordingEndpoint.Result::size).isEqualTo(sizes);
            assertThat(end.sent)
                    .allMatch(result -> result.failure() == null)
                    .extracting(RecordingEndpoint.Result::id)
                    .isSorted();
        }
        assertThat(there.counters().get("chunks.acknowledged"))
                .isEqualTo(there.counters().get("chunks.sent"));
        assertThat(there.counters().get("chunks.pending")).isZero();
        assertThat(there.counters().get("timeout_nanos")).isBetween(5_000_000L, 500_000_000L);
    }

    @Test
    void aSendWaitsForItsBufferAndAFullQueuePushesBack() {
        for (int id = 0; id < 16; id++) near.send(there, id, 10_000);
        try (Lease more = near.context.lease(1)) {
            assertThat(there.trySend(16, more)).isFalse();
        }
        bed.pass(Duration.ofMillis(100));
        assertThat(there.counters().get("chunks.sent")).isZero();

        for (int id = 0; id < 16; id++) far.post(back, id, 10_000);
        bed.until(() -> near.sent.size() == 16 && far.received.size() == 16);
        near.transfer(there, far, back, 16, 10_000);
    }

    @Test
    void aMessageLargerThanItsBufferFailsAtBothEndsAndTheChannelGoesOn() {
        far.post(back, 1, 99_999);
        near.send(there, 1, 100_000);
        bed.until(() -> near.sent.size() + far.received.size() == 2);

        assertFailed(near.sent.getFirst(), RdmaException.Kind.REFUSED, "100000", "99999");
        assertFailed(far.received.getFirst(), RdmaException.Kind.REFUSED, "100000", "99999");
        near.transfer(there, far, back, 2, 100_000);
    }

    @Test
    void channelsBetweenTheSameEndpointsShareNoState() {
        Channel second = near.connect(far);
        Channel secondBack = far.connected.getLast();
        near.send(there, 100, 300_000); // It has no buffer, and holds up nothing but its own channel.

        near.transfer(second, far, secondBack, 8, 200_000);
        assertThat(there.counters().get("chunks.sent")).isZero();
        second.abort();
        far.post(back, 100, 300_000);
        bed.until(() -> near.sent.size() == 9);
        assertThat(near.sent.getLast()).isEqualTo(new RecordingEndpoint.Result(there, 100, 0, null));
    }

    @Test
    void anEndpointConnectsToItself() {
        Channel out = near.dial(near);
        bed.until(() -> near.connected.size() == 3);
        near.transfer(
                out,
                near,
                near.connected.stream()
                        .filter(channel -> !channel.isCaller)
                        .findFirst()
                        .orElseThrow(),
                2,
                100_000);
    }

    @Test
    void aGracefulCloseDeliversWhatWasAcceptedEvenWhileConnecting() {
        Channel channel = near.dial(far);
        for (int id = 0; id < 4; id++) near.send(channel, id, 200_000);
        channel.close();
        assertThatThrownBy(() -> near.send(channel, 9, 1)).hasMessageContaining("closing");
        bed.until(() -> far.connected.size() == 2);
        for (int id = 0; id < 5; id++) far.post(far.connected.getLast(), id, 200_000);
        bed.until(() -> near.disconnected.size() + far.disconnected.size() == 2);

        assertThat(near.sent).hasSize(4).allMatch(result -> result.failure() == null);
        assertFailed(far.received.get(4), RdmaException.Kind.DISCONNECTED, "The peer closed");
        assertThat(List.of(channel.state(), far.connected.getLast().state())).containsOnly(ConnectionState.CLOSED);
    }

    @Test
    void anAbortFailsWhatIsUnderWayAtBothEndsOnce() {
        near.post(there, 1, 100_000);
        near.send(there, 2, 100_000);
        far.post(back, 3, 100_000);
        there.abort();
        bed.until(() -> near.disconnected.size() + far.disconnected.size() == 2);

        assertThat(List.of(near.sent, near.received, far.received))
                .allMatch(results -> results.size() == 1 && results.getFirst().failure() != null);
        assertThat(back.failure().orElseThrow()).hasMessageContaining("aborted");
    }

    @Test
    void aStrangerAndOneTooManyAreToldWhy() {
        RecordingEndpoint guarded = end(Testbed.options().secret(Secret.of("right")), RecordingEndpoint.options());
        RecordingEndpoint full =
                end(Testbed.options(), RecordingEndpoint.options().maxChannels(1));
        near.connect(full);
        List<Channel> refused = List.of(near.dial(guarded), near.dial(full));
        bed.until(() -> near.disconnected.size() == 2);

        assertThat(refused.getFirst().failure().orElseThrow()).hasMessageContaining("needs a secret");
        assertThat(refused.getLast().failure().orElseThrow()).hasMessageContaining("maxChannels");
    }

    @Test
    void aCallerWithASecretDoesNotJoinAListenerWithout() {
        RecordingEndpoint guarded = end(Testbed.options().secret(Secret.of("right")), RecordingEndpoint.options());
        Channel channel = guarded.dial(far);
        bed.until(() -> guarded.disconnected.contains(channel));

        assertThat(channel.failure().orElseThrow()).hasMessageContaining("secret");
        assertThat(far.connected).hasSize(1);
    }

    @Test
    void aConnectThatFailsReachesTheHandlerWithItsSends() {
        try (var refusing = new ReservedPort()) {
            Channel channel = near.endpoint.connect(bed.addressOf(far.context).getHostAddress(), refusing.number());
            near.send(channel, 1, 8);
            bed.until(() -> near.disconnected.contains(channel));
        }

        assertFailed(near.sent.getFirst(), RdmaException.Kind.UNAVAILABLE, "Cannot connect");
    }

    @Test
    void aBufferWithdrawnInMidMessageIsLeftAloneAndTheMessageArrivesInTheNext() {
        RecordingEndpoint slow = end(
                Testbed.options(), RecordingEndpoint.options().chunkBytes(4096).window(2));
        Channel out = slow.connect(far);
        Channel in = far.connected.getLast();
        far.post(in, 1, 200_000);
        slow.send(out, 1, 200_000);
        bed.until(() -> in.receiver.chunksTaken > 0);

        try (Lease withdrawn = far.replaceBuffer(in, 1)) {
            withdrawn.segment().fill((byte) 0);
            bed.until(() -> slow.sent.size() + far.received.size() == 2);
            assertThat(withdrawn.segment().toArray(JAVA_BYTE)).containsOnly(0);
        }
        assertThat(far.received).containsExactly(new RecordingEndpoint.Result(in, 1, 200_000, null));
        assertThat(slow.sent.getFirst().failure()).isNull();
    }

    @Test
    void aMessageWhoseLeaseIsRefilledAfterAnAbortDoesNotArrive() {
        RecordingEndpoint slow = end(
                Testbed.options(), RecordingEndpoint.options().chunkBytes(4096).window(2));
        Channel out = slow.connect(far);
        Channel in = far.connected.getLast();
        far.post(in, 1, 200_000);
        try (Lease message = slow.context.lease(200_000)) {
            out.trySend(1, message);
            bed.until(() -> in.receiver.chunksTaken > 0);
            assertThat(out.withdrawSend(0)).as("a part has left").isFalse();
            out.abort();
            message.segment().fill((byte) 1);
            bed.until(() -> far.received.size() == 1);
        }
        assertFailed(far.received.getFirst(), RdmaException.Kind.DISCONNECTED, "aborted");
    }

    @Test
    void aKeyOpensOnlyThePostedSliceAndOnlyForWriting() {
        try (Arena arena = Arena.ofShared();
                Lease whole = far.context.register(arena.allocate(100_000))) {
            back.tryReceive(1, whole, 10_000, 20_000);
            bed.until(() -> back.receiver.exposed == 1);
            if (kind.isNic()) {
                assertWindowOpensOnlySlice(
                        back.receiver.buffers.at(0), whole.segment().asSlice(10_000, 20_000));
                return;
            }
            Region key = back.receiver.buffers.at(0).keys[back.rails().getFirst().localIndex];

            assertThat(key.remote().address()).isEqualTo(whole.segment().address() + 10_000);
            assertThat(key.remote().size()).isEqualTo(20_000);
            assertThat(key.access()).containsOnly(Access.LOCAL_WRITE, Access.REMOTE_WRITE);
            assertThat(back.withdrawReceive(0)).isTrue();
            assertThatThrownBy(key::remote).hasMessageContaining("closed");
        }
    }

    /** A NIC without windows gives a buffer no key at all. */
    private void assertWindowOpensOnlySlice(Transfer buffer, MemorySegment slice) {
        assertThat(buffer.keys).containsOnlyNulls();
        boolean hasWindows = bed.usesWindows();
        assertThat(buffer.windowCount).isEqualTo(hasWindows ? 1 : 0);
        List<MemoryWindow> windows = IntStream.range(0, buffer.windowCount)
                .mapToObj(i -> buffer.window(i).window)
                .toList();
        assertThat(windows)
                .allMatch(window ->
                        window.remote().equals(RemoteRegion.of(slice.address(), slice.byteSize(), window.key())));
        assertThat(back.withdrawReceive(0)).isTrue();
        assertThat(windows).noneMatch(MemoryWindow::isBound);
    }

    @Test
    void fullQueuesOfSendsInBothDirectionsHoldUpNeitherReceivesNorOtherChannels() {
        Channel second = near.connect(far);
        for (int id = 0; id < 16; id++) near.send(there, id, 20_000);
        for (int id = 0; id < 64; id++) far.send(back, id, 5_000);
        near.transfer(second, far, far.connected.getLast(), 1, 200_000);

        for (int id = 0; id < 16; id++) near.post(there, id, 5_000);
        bed.until(() -> far.sent.size() == 16);
        for (int id = 0; id < 16; id++) far.post(back, id, 20_000);
        bed.until(() -> near.sent.size() == 17);
    }

    @Test
    void anErrorInAPollClosesTheEndpointAndFailsItsChannelsAtBothEnds() {
        var error = new OutOfMemoryError("thrown by the test");
        near.post(there, 1, 100_000);
        near.endpoint
                .shared
                .loop
                .newSignal(() -> {
                    throw error;
                })
                .run();
        assertThatThrownBy(() -> bed.until(() -> false)).isSameAs(error);
        near.stopPolling();

        assertFailed(near.received.getFirst(), RdmaException.Kind.FAILED, "thrown by the test");
        assertThatThrownBy(near.endpoint::poll).hasMessageContaining("has broken");
        bed.until(() -> far.disconnected.contains(back));
        assertThat(back.state()).isEqualTo(ConnectionState.FAILED);
    }

    @Test
    void whatAHandlerThrowsLeavesTheEndpointWorking() {
        var error = new OutOfMemoryError("thrown by the test");
        RecordingEndpoint throwing = new RecordingEndpoint(bed, bed.newContext(), RecordingEndpoint.options()) {
            @Override
            public void onConnected(Channel channel) {
                throw error;
            }
        };
        ends.add(throwing);
        Channel channel = throwing.dial(far);
        assertThatThrownBy(() -> bed.until(() -> false)).isSameAs(error);

        bed.until(() -> far.connected.size() == 2);
        throwing.transfer(channel, far, far.connected.getLast(), 1, 10_000);
    }
}

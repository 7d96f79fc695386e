package io.verbena.stream;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Gid;
import io.verbena.base.Mtu;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;

/**
 * A peer that follows brpc's rules on raw verbs, and fails the test if the other end breaks one. Like brpc, it wakes
 * only for solicited messages, and never retries for want of a receive.
 */
final class BrpcPeer implements AutoCloseable {
    static final int BLOCK = 8160;
    static final int DEPTH = 128;
    static final int WINDOW = DEPTH - 3;

    final ByteArrayOutputStream received = new ByteArrayOutputStream();
    final RcQueuePair pair;
    final Region memory;
    int credits = WINDOW;
    int pureAcknowledgements;
    int piggybackedCredits;

    private final Device device = Device.open("udp");
    private final CompletionChannel events = device.newCompletionChannel();
    private final CompletionQueue sends = device.newCompletionQueue(DEPTH);
    private final CompletionQueue receives = device.newCompletionQueue(
            DEPTH, CompletionQueueOptions.builder().channel(events).build());
    private int peerCredits = WINDOW;
    private int owed;

    BrpcPeer() {
        ProtectionDomain domain = device.newDomain();
        memory = domain.allocate((DEPTH + 1L) * BLOCK, Access.LOCAL_WRITE);
        pair = domain.newRcQueuePair(sends, receives, QueuePairOptions.defaults());
        pair.initialize();
        for (int slot = 0; slot < DEPTH; slot++) post(slot);
        receives.armSolicited();
    }

    private void post(long slot) {
        pair.tryReceive(slot, memory, slot * BLOCK, BLOCK);
    }

    /** The hello is spelled out here, so that it cannot share a mistake with the product. */
    byte[] hello(int length) {
        QueuePairAddress own = pair.address();
        String sizes = length == 38 ? "0001 0001 1fe0 0080 0080" : "0002 0001 00001fe0 0080 0080";
        String hex = "52444d41 %04x %s %04x 00000000000000000000ffff7f000001 %08x"
                .formatted(length, sizes, own.lid(), own.number());
        return Arrays.copyOf(HexFormat.of().parseHex(hex.replace(" ", "")), length);
    }

    void connect(byte[] hello) {
        ByteBuffer tail = ByteBuffer.wrap(hello, hello.length - 22, 22);
        QueuePairAddress peer = pair.address().toBuilder()
                .lid(tail.getChar())
                .gid(Gid.of(tail.getLong(), tail.getLong()))
                .number(tail.getInt())
                .build();
        pair.modify(
                QueuePairState.RTR,
                QueuePairAttributes.builder()
                        .route(pair.routeTo(peer))
                        .pathMtu(Mtu.MTU_1024)
                        .destinationQueuePair(peer.number())
                        .receivePsn(0)
                        .responderReadDepth(0)
                        .minRnrTimer(0)
                        .build());
        pair.modify(
                QueuePairState.RTS,
                QueuePairAttributes.builder()
                        .sendPsn(0)
                        .requesterReadDepth(0)
                        .timeout(18)
                        .retryCount(6)
                        .rnrRetryCount(0)
                        .build());
    }

    void send(byte[] bytes) throws InterruptedException {
        for (int start = 0; start < bytes.length; start += BLOCK) {
            while (credits == 0) awaitSolicited();
            int length = Math.min(BLOCK, bytes.length - start);
            MemorySegment.copy(bytes, start, memory.segment(), JAVA_BYTE, (long) DEPTH * BLOCK, length);
            credits--;
            sendMessage(length, takeOwed());
        }
    }

    private int takeOwed() {
        int returned = owed;
        peerCredits += owed;
        owed = 0;
        return returned;
    }

    void sendMessage(int length, int immediate) throws InterruptedException {
        pair.trySendWithImmediate(0, memory, (long) DEPTH * BLOCK, length, immediate, SendFlags.SOLICITED);
        awaitSent();
    }

    void awaitSent() throws InterruptedException {
        assertThat(sends.await(Completion::checkSuccess, 1, Testbed.PATIENCE)).isOne();
    }

    void receive(int total) throws InterruptedException {
        while (received.size() < total) awaitSolicited();
    }

    private void awaitSolicited() throws InterruptedException {
        assertThat(events.await(Testbed.PATIENCE)).as("a solicited message").isNotNull();
        receives.armSolicited();
        List<Completion> arrived = new ArrayList<>();
        receives.poll(completion -> arrived.add(completion.copy()), DEPTH);
        for (Completion completion : arrived) onMessage(completion);
    }

    private void onMessage(Completion message) throws InterruptedException {
        message.checkSuccess();
        assertThat(message.opcode()).isEqualTo(Opcode.RECEIVE);
        assertThat(message.hasImmediate()).isTrue();
        assertThat(message.immediate()).as("the credits returned").isBetween(0, WINDOW - credits);
        credits += message.immediate();
        received.writeBytes(
                memory.segment().asSlice(message.id() * BLOCK, message.length()).toArray(JAVA_BYTE));
        post(message.id());
        if (message.length() == 0) {
            assertThat(message.immediate())
                    .as("the credits of a pure acknowledgement")
                    .isEqualTo(64);
            pureAcknowledgements++;
            return;
        }
        piggybackedCredits += message.immediate();
        assertThat(--peerCredits).as("the sender's credits").isNotNegative();
        if (owed++ > WINDOW / 2) sendMessage(0, takeOwed());
    }

    @Override
    public void close() {
        device.close();
    }
}

package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.verbs.AddressHandle;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Destination;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UcQueuePair;
import io.verbena.verbs.UdBatch;
import io.verbena.verbs.UdQueuePair;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class UnreliableTest extends ConformanceBase {
    private static final int HEADER = UdQueuePair.HEADER_BYTES;

    private UcQueuePair ucSender;
    private UcQueuePair ucReceiver;
    private UdQueuePair sender;
    private UdQueuePair receiver;
    private Destination destination;

    static List<Provider> providers() {
        return Provider.lossless();
    }

    @BeforeEach
    void makePairs() {
        QueuePairOptions options = DEFAULTS.toBuilder().sendPieces(2).build();
        ucSender = near.uc(options);
        ucReceiver = far.uc(options);
        Host.join(ucSender, ucReceiver);
        sender = near.activeUd(options);
        receiver = far.activeUd(options);
        destination = sender.newDestination(receiver.address());
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 1024, 1025, 40_000})
    void ucSendsAndWrites(int size) {
        byte[] message = near.fill(0, size, 1);
        ucReceiver.tryReceive(1, far.memory, 0, size);
        ucReceiver.tryReceive(2, far.memory, 0, 0);

        ucSender.trySendWithImmediate(3, near.memory, 0, size, 11, SendFlags.SIGNALED);
        assertThat(far.expect(1, Opcode.RECEIVE).immediate()).isEqualTo(11);
        ucSender.tryWrite(4, near.memory, 0, size, far.memory.remote(), 100_000);
        ucSender.tryWriteWithImmediate(5, near.memory, 0, size, far.memory.remote(), 200_000, 12, SendFlags.SIGNALED);

        assertThat(far.expect(2, Opcode.RECEIVE_WRITE).length()).isEqualTo(size);
        for (int id = 3; id <= 5; id++) near.expect(id, Status.SUCCESS);
        for (int offset = 0; offset <= 200_000; offset += 100_000)
            assertThat(far.bytes(offset, size)).isEqualTo(message);
    }

    /** Awaits the drop, or the message would land in the next receive. Soft-RoCE does not count such drops. */
    private void awaitDropForWantOfAReceive() {
        if (provider == Provider.RXE) return;
        ProcessResources.await(() -> {
            far.expectNothing();
            return far.device.counters().get("dropped.no_receive") > 0;
        });
        assertThat(far.device.counters().get("dropped.no_receive")).isPositive();
    }

    @Test
    void ucDropsWhatFindsNoReceiveOrABadKeyAndCarriesOn() {
        RemoteRegion remote = far.memory.remote();
        near.fill(0, 20_000, 1);
        ucSender.trySend(1, near.memory, 0, 20_000);
        ucSender.tryWrite(
                2, near.memory, 0, 20_000, RemoteRegion.of(remote.address(), 20_000, remote.key() ^ 0x100), 0);
        near.expect(1, Opcode.SEND);
        near.expect(2, Opcode.WRITE);
        awaitDropForWantOfAReceive();
        far.expectNothing();
        assertThat(far.bytes(0, 20_000)).containsOnly(0);

        ucReceiver.tryReceive(3, far.memory, 0, 20_000);
        ucSender.trySend(4, near.memory, 0, 5);

        assertThat(far.expect(3, Opcode.RECEIVE).length()).isEqualTo(5);
    }

    @Test
    void aDatagramFollowsItsHeaderAndCanBeAnsweredFromItsCompletion() {
        int mtu = sender.address().mtu().bytes();
        byte[] question = near.fill(0, mtu, 1);
        receiver.tryReceive(1, far.memory, 0, HEADER + mtu);
        sender.tryReceive(2, near.memory, 10_000, HEADER + 10);
        sender.trySendWithImmediate(3, near.memory, 0, mtu, destination, 77, SendFlags.UNSIGNALED);

        Completion received = far.expect(1, Opcode.RECEIVE);
        assertThat(received.length()).isEqualTo(HEADER + mtu);
        assertThat(received.immediate()).isEqualTo(77);
        assertThat(received.sourceQueuePairNumber()).isEqualTo(sender.number());
        assertThat(far.bytes(HEADER, mtu)).isEqualTo(question);

        Destination back = receiver.newDestination(received, far.memory, 0);
        assertThat(back.addressHandle().route().destinationGid())
                .contains(sender.address().gid());
        byte[] answer = far.fill(20_000, 10, 2);
        UdBatch batch = receiver.newSendBatch(1);
        batch.send(4, back).add(far.memory, 20_000, 4).add(far.memory, 20_004, 6);
        batch.tryPost();
        near.expect(2, Opcode.RECEIVE);
        assertThat(near.bytes(10_000 + HEADER, 10)).isEqualTo(answer);
    }

    @Test
    void onePairExchangesDatagramsWithMany() {
        List<UdQueuePair> peers =
                Stream.generate(() -> far.activeUd(DEFAULTS)).limit(20).toList();
        for (UdQueuePair peer : peers) {
            peer.tryReceive(peer.number(), far.memory, 0, 100);
            sender.tryReceive(0, near.memory, 0, 100);
            sender.trySend(1, near.memory, 200, 8, sender.newDestination(peer.address()), SendFlags.UNSIGNALED);
            far.expect(peer.number(), Opcode.RECEIVE);
            peer.trySend(1, far.memory, 200, 8, peer.newDestination(sender.address()), SendFlags.UNSIGNALED);
            assertThat(near.expect(0, Opcode.RECEIVE).sourceQueuePairNumber()).isEqualTo(peer.number());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"no receive", "small receive", "wrong Q_Key", "wrong number", "an RC pair"})
    void anUndeliverableDatagramSucceedsAndIsDroppedAndTheReceiverStaysUsable(String flaw) {
        RcQueuePair reliable = connect().far();
        reliable.tryReceive(9, far.memory, 4096, 4096);
        AddressHandle handle = destination.addressHandle();
        Destination flawed = switch (flaw) {
            case "wrong Q_Key" -> handle.destination(receiver.number(), destination.queueKey() + 1);
            case "wrong number" -> handle.destination(receiver.number() ^ 0x80_0000, destination.queueKey());
            case "an RC pair" -> handle.destination(reliable.number(), destination.queueKey());
            default -> destination;
        };
        if (!flaw.equals("no receive"))
            receiver.tryReceive(1, far.memory, 0, HEADER + (flaw.equals("small receive") ? 99 : 100));

        sender.trySend(2, near.memory, 0, 100, flawed);

        near.expect(2, Opcode.SEND);
        if (flaw.equals("no receive")) awaitDropForWantOfAReceive();
        far.expectNothing();
        receiver.tryReceive(1, far.memory, 0, HEADER + 100);
        sender.trySend(3, near.memory, 0, 8, destination);
        assertThat(far.expect(1, Opcode.RECEIVE).length()).isEqualTo(HEADER + 8);
    }

    @Test
    void aDatagramOverTheMtuStopsTheSendQueueAloneUntilItIsBackInRts() {
        sender.tryReceive(1, near.memory, 10_000, 100);
        receiver.tryReceive(2, far.memory, 0, 10_000);

        sender.trySend(3, near.memory, 0, sender.address().mtu().bytes() + 1, destination);
        sender.trySend(4, near.memory, 0, 8, destination);

        if (has(SoftRoceQuirk.DROPS_LONG_DATAGRAMS)) {
            near.expect(3, Opcode.SEND);
            assertThat(far.expect(2, Opcode.RECEIVE).length()).isEqualTo(HEADER + 8);
            return;
        }
        near.expect(3, Status.LOC_LEN_ERR);
        near.expect(4, Status.WR_FLUSH_ERR);
        assertThat(sender.state()).isEqualTo(QueuePairState.SQE);
        far.expectNothing();
        receiver.trySend(5, far.memory, 20_000, 8, receiver.newDestination(sender.address()), SendFlags.UNSIGNALED);
        near.expect(1, Opcode.RECEIVE);
        sender.modify(QueuePairState.RTS);
        sender.trySend(6, near.memory, 0, 8, destination);
        far.expect(2, Opcode.RECEIVE);
    }

    @Test
    void anRcRequestToAUdPairIsDropped() {
        QueuePairAddress target = receiver.address();
        RcQueuePair pair = near.rc(SHORT_TIMEOUT);
        receiver.tryReceive(1, far.memory, 0, 100);
        pair.connect(QueuePairAddress.builder(QueuePairType.RC, target.linkLayer())
                .gid(target.gid())
                .lid(target.lid())
                .number(target.number())
                .build());

        pair.trySend(2, near.memory, 0, 8);

        near.expect(2, Status.RETRY_EXC_ERR);
        far.expectNothing();
        assertThat(receiver.state()).isEqualTo(QueuePairState.RTS);
    }

    @Test
    void aClosedAddressHandleOrOneOfAnotherDomainIsRefused() {
        Destination foreign = near.device
                .newDomain()
                .newAddressHandle(destination.addressHandle().route())
                .destination(2, 0);
        destination.addressHandle().close();

        assertThatIllegalStateException()
                .isThrownBy(() -> sender.trySend(1, near.memory, 0, 8, destination))
                .withMessageContaining("closed");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> sender.trySend(1, near.memory, 0, 8, foreign))
                .withMessageContaining("domain");
    }
}

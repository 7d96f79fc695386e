package io.verbena.cli.conformance;

import static io.verbena.cli.conformance.Loopback.check;
import static io.verbena.cli.conformance.Loopback.checkEqual;
import static io.verbena.cli.conformance.Loopback.checkPosted;

import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.cli.conformance.Loopback.Connection;
import io.verbena.verbs.Completion;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Destination;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.ReceiveBatch;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UcQueuePair;
import io.verbena.verbs.UdQueuePair;
import java.time.Duration;
import java.util.List;

/** The checks of SEND and receive. The offsets are odd, because a device may take a shorter path for aligned buffers. */
final class SendChecks {
    static final int SOURCE = 3;
    static final int TARGET = 101;
    static final long REQUEST = 1;
    static final long RECEIVE = 2;

    /** Its four bytes differ, so that a wrong byte order shows. */
    static final int IMMEDIATE = 0x8102_0304;

    private static final int PIECES = 3;
    private static final Duration RECEIVER_DELAY = Duration.ofMillis(100);

    private SendChecks() {}

    static String sizes(Loopback loopback) {
        Connection rc = loopback.connect();
        for (int size : loopback.sizes()) send(loopback, rc.requester(), rc.responder(), size);
        return loopback.describeSizes();
    }

    private static void send(Loopback loopback, ConnectedQueuePair from, ConnectedQueuePair to, int size) {
        postReceive(loopback, to);
        postSend(loopback, from, size);
        check(!expectDelivery(loopback, size).hasImmediate(), "A plain SEND arrived with an immediate");
    }

    static void postReceive(Loopback loopback, QueuePair pair) {
        checkPosted(pair.tryReceive(RECEIVE, loopback.responder.region, TARGET, Loopback.MAX_BYTES));
    }

    static void postSend(Loopback loopback, ConnectedQueuePair pair, int size) {
        loopback.requester.refill();
        checkPosted(pair.trySend(REQUEST, loopback.requester.region, SOURCE, size));
    }

    /** Waits for both ends of a SEND, compares the memory, and returns the receive's completion. */
    static Completion expectDelivery(Loopback loopback, int size) {
        loopback.requester.expect(REQUEST, Opcode.SEND);
        Completion received = loopback.responder.expectReceive(RECEIVE, Opcode.RECEIVE, size);
        loopback.responder.shouldHold(TARGET, loopback.requester, SOURCE, size);
        loopback.compareMemory();
        return received;
    }

    /** The buffer changes before the receive is posted, so a device that reads the buffer late sends the wrong bytes. */
    static String inline(Loopback loopback) {
        Connection rc = loopback.connect();
        int granted = rc.requester().sizes().inlineBytes();
        if (granted == 0) throw new MissingFeature("inline data");
        for (int size : List.of(1, granted)) {
            checkPosted(rc.requester().trySend(REQUEST, loopback.requester.region, SOURCE, size, SendFlags.INLINE));
            loopback.responder.shouldHold(TARGET, loopback.requester, SOURCE, size);
            loopback.requester.refill();
            postReceive(loopback, rc.responder());
            loopback.requester.expect(REQUEST, Opcode.SEND);
            loopback.responder.expectReceive(RECEIVE, Opcode.RECEIVE, size);
            loopback.compareMemory();
        }
        return "1 and %d bytes, copied by the post".formatted(granted);
    }

    static String immediate(Loopback loopback) {
        Connection rc = loopback.connect();
        for (int size : loopback.sizes()) {
            loopback.requester.refill();
            postReceive(loopback, rc.responder());
            checkPosted(rc.requester()
                    .trySendWithImmediate(
                            REQUEST, loopback.requester.region, SOURCE, size, IMMEDIATE, SendFlags.SIGNALED));
            checkImmediate(expectDelivery(loopback, size));
        }
        return loopback.describeSizes();
    }

    static void checkImmediate(Completion received) {
        check(received.hasImmediate(), "A message arrived without its immediate");
        checkEqual("The immediate", IMMEDIATE, received.immediate());
    }

    static String gatherAndScatter(Loopback loopback) {
        if (loopback.device.limit(Limit.PIECES) < PIECES) throw new MissingFeature("requests of three pieces");
        QueuePairOptions options = loopback.options.toBuilder()
                .sendPieces(PIECES)
                .receivePieces(PIECES)
                .build();
        Connection rc = loopback.connect(options, options);
        Region from = loopback.requester.region;
        Region to = loopback.responder.region;
        ReceiveBatch receives = rc.responder().newReceiveBatch(1);
        receives.receive(RECEIVE).add(to, 40_000, 10).add(to, 20_000, 5000).add(to, 1, 9000);
        checkPosted(receives.tryPost());
        RcBatch sends = rc.requester().newSendBatch(1);
        sends.send(REQUEST).add(from, 30_000, 7).add(from, 5, 6000).add(from, 10_000, 100);
        checkPosted(sends.tryPost());

        loopback.requester.expect(REQUEST, Opcode.SEND);
        loopback.responder.expectReceive(RECEIVE, Opcode.RECEIVE, 6107);
        // The pieces of the two lists end at different places, which cuts the message into five runs.
        loopback.responder.shouldHold(40_000, loopback.requester, 30_000, 7);
        loopback.responder.shouldHold(40_007, loopback.requester, 5, 3);
        loopback.responder.shouldHold(20_000, loopback.requester, 8, 5000);
        loopback.responder.shouldHold(1, loopback.requester, 5008, 997);
        loopback.responder.shouldHold(998, loopback.requester, 10_000, 100);
        return "three pieces into three others";
    }

    static String lateReceive(Loopback loopback) throws InterruptedException {
        Connection rc = loopback.connect();
        int size = loopback.mtu + 1;
        postSend(loopback, rc.requester(), size);
        Thread.sleep(RECEIVER_DELAY);
        loopback.requester.expectNothing();
        loopback.compareMemory();
        postReceive(loopback, rc.responder());
        expectDelivery(loopback, size);
        return "waits while the receiver is not ready, and then arrives";
    }

    /** The messages are short, because UC may drop a packet of a burst. */
    static String unreliableConnection(Loopback loopback) {
        UcQueuePair from = loopback.domain.newUcQueuePair(loopback.requester.completions, loopback.options);
        UcQueuePair to = loopback.domain.newUcQueuePair(loopback.responder.completions, loopback.options);
        Loopback.connect(from, to);
        int longest = 2 * loopback.mtu + 1;
        for (int size : List.of(0, 1, loopback.mtu, longest)) {
            send(loopback, from, to, size);
            OneSidedChecks.writeWithImmediate(loopback, from, to, size);
        }
        return "4 sizes from 0 to %d bytes".formatted(longest);
    }

    static String datagrams(Loopback loopback) {
        UdQueuePair from = loopback.domain.newUdQueuePair(loopback.requester.completions, loopback.options);
        UdQueuePair to = loopback.domain.newUdQueuePair(loopback.responder.completions, loopback.options);
        from.activate();
        to.activate();
        Destination destination = from.newDestination(to.address());
        for (int size : List.of(0, 1, loopback.mtu)) {
            loopback.requester.refill();
            postReceive(loopback, to);
            checkPosted(from.trySend(REQUEST, loopback.requester.region, SOURCE, size, destination));
            loopback.requester.expect(REQUEST, Opcode.SEND);
            Completion received =
                    loopback.responder.expectReceive(RECEIVE, Opcode.RECEIVE, UdQueuePair.HEADER_BYTES + size);
            checkEqual("The sender's queue pair number", from.number(), received.sourceQueuePairNumber());
            loopback.responder.accept(TARGET, UdQueuePair.HEADER_BYTES);
            loopback.responder.shouldHold(TARGET + UdQueuePair.HEADER_BYTES, loopback.requester, SOURCE, size);
            loopback.compareMemory();
        }
        return "3 sizes from 0 to %d bytes".formatted(loopback.mtu);
    }
}

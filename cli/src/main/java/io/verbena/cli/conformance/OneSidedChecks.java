package io.verbena.cli.conformance;

import static io.verbena.cli.conformance.Loopback.checkPosted;
import static io.verbena.cli.conformance.SendChecks.IMMEDIATE;
import static io.verbena.cli.conformance.SendChecks.RECEIVE;
import static io.verbena.cli.conformance.SendChecks.REQUEST;
import static io.verbena.cli.conformance.SendChecks.SOURCE;
import static io.verbena.cli.conformance.SendChecks.TARGET;

import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.cli.conformance.Loopback.Connection;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;

/** The checks of WRITE, READ and the atomics. */
final class OneSidedChecks {
    private static final int COUNTER = 64;
    private static final int OLD_VALUE = 128;
    private static final long ADDEND = 0x0102_0304_0506_0708L;

    private OneSidedChecks() {}

    static String write(Loopback loopback) {
        Connection rc = loopback.connect();
        for (int size : loopback.sizes()) write(loopback, rc, target(loopback), size);
        return loopback.describeSizes();
    }

    /** Returns the responder's region from {@code TARGET} on. */
    static RemoteRegion target(Loopback loopback) {
        return loopback.responder.region.remote().slice(TARGET, Loopback.MAX_BYTES);
    }

    /** Writes through a key whose range begins at {@code TARGET}. */
    static void write(Loopback loopback, Connection rc, RemoteRegion target, int size) {
        loopback.requester.refill();
        checkPosted(rc.requester().tryWrite(REQUEST, loopback.requester.region, SOURCE, size, target, 0));
        loopback.requester.expect(REQUEST, Opcode.WRITE);
        // A NIC may acknowledge a WRITE before the bytes are in memory. The completion of a later SEND shows that they
        // are.
        checkPosted(rc.responder().tryReceive(RECEIVE, loopback.responder.region, 0, 0));
        checkPosted(rc.requester().trySend(REQUEST, loopback.requester.region, 0, 0));
        loopback.responder.shouldHold(TARGET, loopback.requester, SOURCE, size);
        SendChecks.expectDelivery(loopback, 0);
    }

    static String writeWithImmediate(Loopback loopback) {
        Connection rc = loopback.connect();
        for (int size : loopback.sizes()) writeWithImmediate(loopback, rc.requester(), rc.responder(), size);
        return loopback.describeSizes();
    }

    static void writeWithImmediate(Loopback loopback, ConnectedQueuePair from, ConnectedQueuePair to, int size) {
        loopback.requester.refill();
        checkPosted(to.tryReceive(RECEIVE, loopback.responder.region, 0, Long.BYTES));
        checkPosted(from.tryWriteWithImmediate(
                REQUEST, loopback.requester.region, SOURCE, size, target(loopback), 0, IMMEDIATE, SendFlags.SIGNALED));
        loopback.requester.expect(REQUEST, Opcode.WRITE);
        SendChecks.checkImmediate(loopback.responder.expectReceive(RECEIVE, Opcode.RECEIVE_WRITE, size));
        loopback.responder.shouldHold(TARGET, loopback.requester, SOURCE, size);
        loopback.compareMemory();
    }

    static String read(Loopback loopback) {
        Connection rc = loopback.connect();
        for (int size : loopback.sizes()) read(loopback, rc, target(loopback), size);
        return loopback.describeSizes();
    }

    /** Reads through a key whose range begins at {@code TARGET}. */
    static void read(Loopback loopback, Connection rc, RemoteRegion target, int size) {
        loopback.responder.refill();
        checkPosted(rc.requester().tryRead(REQUEST, loopback.requester.region, SOURCE, size, target, 0));
        loopback.requester.expect(REQUEST, Opcode.READ);
        loopback.requester.shouldHold(SOURCE, loopback.responder, TARGET, size);
        loopback.compareMemory();
    }

    static String scatteredRead(Loopback loopback) {
        if (loopback.device.limit(Limit.READ_PIECES) < 2) throw new MissingFeature("READs into several pieces");
        Connection rc =
                loopback.connect(loopback.options.toBuilder().sendPieces(2).build(), loopback.options);
        RcBatch reads = rc.requester().newSendBatch(1);
        reads.read(REQUEST, target(loopback), 0)
                .add(loopback.requester.region, 20_000, 5001)
                .add(loopback.requester.region, SOURCE, 99);
        checkPosted(reads.tryPost());
        loopback.requester.expect(REQUEST, Opcode.READ);
        loopback.requester.shouldHold(20_000, loopback.responder, TARGET, 5001);
        loopback.requester.shouldHold(SOURCE, loopback.responder, TARGET + 5001, 99);
        return "into two pieces";
    }

    static String atomics(Loopback loopback) {
        Connection rc = loopback.connect();
        Region local = loopback.requester.region;
        RemoteRegion remote = loopback.responder.region.remote();
        long first = loopback.responder.expectedWord(COUNTER);
        long sum = first + ADDEND;

        checkPosted(rc.requester().tryFetchAndAdd(REQUEST, local, OLD_VALUE, remote, COUNTER, ADDEND));
        expectAtomic(loopback, Opcode.FETCH_AND_ADD, first);
        checkPosted(rc.requester().tryCompareAndSwap(REQUEST, local, OLD_VALUE, remote, COUNTER, first, 0));
        expectAtomic(loopback, Opcode.COMPARE_AND_SWAP, sum);
        checkPosted(rc.requester().tryCompareAndSwap(REQUEST, local, OLD_VALUE, remote, COUNTER, sum, ~sum));
        expectAtomic(loopback, Opcode.COMPARE_AND_SWAP, sum);

        // A NIC may answer an atomic before its result is in memory, and a later receive shows that the result is
        // there.
        loopback.responder.shouldHold(COUNTER, ~sum);
        SendChecks.postReceive(loopback, rc.responder());
        SendChecks.postSend(loopback, rc.requester(), 0);
        SendChecks.expectDelivery(loopback, 0);
        return "fetch-and-add, and compare-and-swap that misses and that matches";
    }

    private static void expectAtomic(Loopback loopback, Opcode opcode, long oldValue) {
        loopback.requester.expect(REQUEST, opcode);
        loopback.requester.shouldHold(OLD_VALUE, oldValue);
        loopback.requester.compareMemory();
        loopback.requester.refill();
    }
}

package io.verbena.cli.conformance;

import static io.verbena.cli.conformance.Loopback.check;
import static io.verbena.cli.conformance.Loopback.checkEqual;
import static io.verbena.cli.conformance.Loopback.checkPosted;
import static io.verbena.cli.conformance.SendChecks.RECEIVE;
import static io.verbena.cli.conformance.SendChecks.REQUEST;
import static io.verbena.cli.conformance.SendChecks.SOURCE;
import static io.verbena.cli.conformance.SendChecks.TARGET;

import io.verbena.base.Access;
import io.verbena.base.EventType;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.cli.conformance.Loopback.Connection;
import io.verbena.verbs.AsyncEvent;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.Region;
import io.verbena.verbs.SharedReceiveQueue;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** The checks of how queues end their requests and report them: flushes, events and shared receives. */
final class QueueChecks {
    private static final int REQUESTS = 4;
    private static final int SHORT_BYTES = 16;
    private static final long SENDER_DELAY_MILLIS = 50;

    private QueueChecks() {}

    /** The SENDs stay outstanding, because their peer posts no receive. */
    static String flush(Loopback loopback) {
        Connection sending = loopback.connect();
        Connection receiving = loopback.connect();
        for (int id = 0; id < REQUESTS; id++) {
            checkPosted(sending.requester().trySend(id, loopback.requester.region, SOURCE, SHORT_BYTES));
            checkPosted(receiving.responder().tryReceive(id, loopback.responder.region, TARGET, SHORT_BYTES));
        }
        sending.requester().modify(QueuePairState.ERROR);
        receiving.responder().modify(QueuePairState.ERROR);
        for (int id = 0; id < REQUESTS; id++) {
            loopback.requester.expectFailure(id, Status.WR_FLUSH_ERR);
            loopback.responder.expectFailure(id, Status.WR_FLUSH_ERR);
        }
        return "%d SENDs and %d receives are flushed in order".formatted(REQUESTS, REQUESTS);
    }

    static String postAfterError(Loopback loopback) {
        Connection rc = loopback.connect();
        rc.requester().modify(QueuePairState.ERROR);
        checkPosted(rc.requester()
                .tryWrite(REQUEST, loopback.requester.region, SOURCE, SHORT_BYTES, OneSidedChecks.target(loopback), 0));
        loopback.requester.expectFailure(REQUEST, Status.WR_FLUSH_ERR);
        checkPosted(rc.requester().tryReceive(RECEIVE, loopback.requester.region, SOURCE, SHORT_BYTES));
        loopback.requester.expectFailure(RECEIVE, Status.WR_FLUSH_ERR);
        return "a WRITE and a receive are flushed, and change nothing";
    }

    /** Another thread sends after a delay, so that the receiver is asleep. The later rounds show that it arms again. */
    static String completionEvents(Loopback loopback) throws InterruptedException {
        Connection rc = loopback.connect();
        Duration timeout = loopback.timeout.duration();
        for (int round = 0; round < REQUESTS; round++) {
            SendChecks.postReceive(loopback, rc.responder());
            CompletableFuture<Void> sender = CompletableFuture.runAsync(
                    () -> SendChecks.postSend(loopback, rc.requester(), SHORT_BYTES),
                    CompletableFuture.delayedExecutor(SENDER_DELAY_MILLIS, TimeUnit.MILLISECONDS));
            long start = System.nanoTime();
            int woken = loopback.responder.completions.await(Completion::checkSuccess, 1, timeout);
            boolean isInTime = System.nanoTime() - start < timeout.toNanos();
            sender.join();
            loopback.requester.expect(REQUEST, Opcode.SEND);
            check(woken == 1 && isInTime, "A receive has not woken its completion queue in " + loopback.timeout);
            loopback.responder.shouldHold(TARGET, loopback.requester, SOURCE, SHORT_BYTES);
            loopback.compareMemory();
        }
        return "a receive wakes a sleeping thread, %d times".formatted(REQUESTS);
    }

    /** Some drivers copy a short message to its buffer only during the poll, which would crash the JVM here. */
    static String regionClosedBeforePoll(Loopback loopback) {
        Connection rc = loopback.connect();
        try (Region buffer = loopback.domain.allocate(Loopback.MAX_BYTES, Access.LOCAL_WRITE)) {
            checkPosted(rc.responder().tryReceive(RECEIVE, buffer, 0, SHORT_BYTES));
            SendChecks.postSend(loopback, rc.requester(), SHORT_BYTES);
            loopback.requester.expect(REQUEST, Opcode.SEND);
        }
        // A NIC may acknowledge before it writes to memory, so the receive may also have met the closed region.
        Completion received = loopback.responder.next(RECEIVE);
        check(
                received.isSuccess() ? received.length() == SHORT_BYTES : received.status() == Status.LOC_PROT_ERR,
                "The receive ended as: " + received);
        return "a receive of %d bytes ends with %s".formatted(SHORT_BYTES, received.status());
    }

    static String sharedReceives(Loopback loopback) throws InterruptedException {
        SharedReceiveQueue shared = loopback.domain.newSharedReceiveQueue(REQUESTS, 1);
        QueuePairOptions sharing =
                loopback.options.toBuilder().sharedReceiveQueue(shared).build();
        Connection failing = loopback.connect(loopback.options, sharing);
        Connection healthy = loopback.connect(loopback.options, sharing);
        for (int i = 0; i < REQUESTS; i++)
            checkPosted(shared.tryReceive(RECEIVE, loopback.responder.region, TARGET, Loopback.MAX_BYTES));
        sendToShared(loopback, failing, SHORT_BYTES);
        sendToShared(loopback, healthy, loopback.mtu + 1);
        failing.responder().modify(QueuePairState.ERROR);
        awaitLastWqe(loopback, failing.responder());
        sendToShared(loopback, healthy, Loopback.MAX_BYTES);
        return "serves two queue pairs, and one after the other's QP_LAST_WQE_REACHED";
    }

    private static void sendToShared(Loopback loopback, Connection rc, int size) {
        SendChecks.postSend(loopback, rc.requester(), size);
        checkEqual(
                "The receive's queue pair number",
                rc.responder().number(),
                SendChecks.expectDelivery(loopback, size).queuePairNumber());
    }

    /** Skips the events of ports, which may come at any time. */
    private static void awaitLastWqe(Loopback loopback, QueuePair pair) throws InterruptedException {
        while (true) {
            AsyncEvent event = loopback.device
                    .awaitEvent(loopback.timeout.duration())
                    .orElseThrow(() -> Loopback.fault("QP_LAST_WQE_REACHED has not come in " + loopback.timeout));
            if (event.type() == EventType.QP_LAST_WQE_REACHED
                    && event.queuePair().equals(Optional.of(pair))) return;
        }
    }
}

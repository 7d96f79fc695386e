package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.cli.support.CommandFailure;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.SendFlags;

/**
 * The tests of READ, of atomics, and of WRITE's rate and bandwidth. The server is passive until an empty SEND ends the
 * round. The client checks everything that it fetches. The server can check only the last WRITE into each slot, so with
 * {@code --verify} a round is one window long.
 */
final class OneSidedWorkload extends VerbsWorkload {
    /** The id of the SEND that ends a round. No sequence number has this value. */
    private static final long END_OF_ROUND = 0;

    private final TestPlan.Layer layer;
    private final boolean oneAtATime;
    private boolean hasRoundEnded;

    OneSidedWorkload(TestPlan plan, Device device, QueuePairOptions options, ControlConnection peer) {
        super(plan, device, options, peer);
        layer = plan.test().layer();
        oneAtATime = plan.test().measure() == TestPlan.Measure.LAT;
        for (int slot = 0; slot < window; slot++) payload.write(outgoing, slotOf(slot), slot);
        checkPosted(queuePair.tryReceive(END_OF_ROUND, receiveBuffer, 0, 0));
    }

    @Override
    public long maxOperationsPerRound() {
        return plan.verify() && layer == TestPlan.Layer.WRITE ? window : Long.MAX_VALUE;
    }

    @Override
    public void runClient(long operations) {
        for (long left = operations; left > 0; left--) {
            awaitFreeSlot();
            post(nextPosted, flagsFor(nextPosted, oneAtATime || left == 1));
            nextPosted++;
            if (oneAtATime) awaitAllCompleted();
        }
        awaitAllCompleted();
    }

    private void post(long sequence, SendFlags flags) {
        long slot = slotOf(sequence);
        if (layer == TestPlan.Layer.WRITE) {
            payload.write(outgoing, slot, sequence);
            checkPosted(queuePair.tryWrite(sequence, sendBuffer, slot, size, peerReceiveBuffer, slot, flags));
        } else if (layer == TestPlan.Layer.READ) {
            // Overwrite the previous READ's result, so that only a new READ passes the check.
            if (plan.verify()) payload.write(incoming, slot, -1 - sequence);
            else incoming.set(JAVA_BYTE, slot + size - 1, (byte) ~(sequence & (window - 1)));
            checkPosted(queuePair.tryRead(sequence, receiveBuffer, slot, size, peerSendBuffer, slot, flags));
        } else {
            checkPosted(queuePair.tryFetchAndAdd(sequence, receiveBuffer, slot, peerReceiveBuffer, 0, 1, flags));
        }
    }

    @Override
    void onCompleted(long sequence) {
        if (sequence == END_OF_ROUND) hasRoundEnded = true;
        for (; nextCompleted <= sequence; nextCompleted++) {
            if (layer == TestPlan.Layer.READ)
                payload.check(incoming, slotOf(nextCompleted), nextCompleted & (window - 1));
            else if (layer == TestPlan.Layer.ATOMIC) checkCounter(slotOf(nextCompleted), nextCompleted - 1);
        }
    }

    private void checkCounter(long offset, long expected) {
        long found = incoming.get(JAVA_LONG, offset);
        if (found == expected) return;
        throw new CommandFailure("The counter is %d after %d additions. Please report it.".formatted(found, expected));
    }

    @Override
    public void endRound() {
        checkPosted(queuePair.trySend(END_OF_ROUND, sendBuffer, 0, 0));
        awaitEndOfRound();
    }

    @Override
    public void runServer(long operations) {
        awaitEndOfRound();
        checkPosted(queuePair.tryReceive(END_OF_ROUND, receiveBuffer, 0, 0));
        nextPosted += operations;
        if (layer == TestPlan.Layer.ATOMIC) checkCounter(0, nextPosted - 1);
        for (long last = nextPosted - Math.min(operations, window);
                layer == TestPlan.Layer.WRITE && last < nextPosted;
                last++) {
            payload.check(incoming, slotOf(last), last);
        }
    }

    private void awaitEndOfRound() {
        while (!hasRoundEnded) {
            poll();
            Thread.onSpinWait();
        }
        hasRoundEnded = false;
    }

    @Override
    void onReceived(Completion completion) {
        hasRoundEnded = true;
    }
}

package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.cli.support.CommandFailure;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.SendFlags;

/**
 * READs, atomics and streams of WRITEs, in which the follower has no part until an empty SEND ends the round. The leader
 * checks all that it fetches. The follower checks the last WRITE into each slot, so with {@code --verify} a round is one
 * window long.
 */
final class OneSidedExercise extends VerbsLink {
    /** The id of the SEND that ends a round, which takes no sequence number. */
    private static final long END_OF_ROUND = 0;

    private final Plan.Layer layer;
    private final boolean oneAtATime;
    private boolean hasRoundEnded;

    OneSidedExercise(Plan plan, Device device, LocalPath path, Conversation peer) {
        super(plan, device, path, peer);
        layer = plan.test().layer();
        oneAtATime = plan.test().measure() == Plan.Measure.LAT;
        for (int slot = 0; slot < window; slot++) stamps.write(outgoing, slotOf(slot), slot);
        accepted(pair.tryReceive(END_OF_ROUND, inbox, 0, 0));
    }

    @Override
    public long maxOperationsPerRound() {
        return plan.verify() && layer == Plan.Layer.WRITE ? window : Long.MAX_VALUE;
    }

    @Override
    public void lead(long operations) {
        for (long left = operations; left > 0; left--) {
            awaitRoom();
            post(nextPosted, flagsFor(nextPosted, oneAtATime || left == 1));
            nextPosted++;
            if (oneAtATime) awaitAllCompleted();
        }
        awaitAllCompleted();
    }

    private void post(long sequence, SendFlags flags) {
        long slot = slotOf(sequence);
        if (layer == Plan.Layer.WRITE) {
            stamps.write(outgoing, slot, sequence);
            accepted(pair.tryWrite(sequence, outbox, slot, size, peerInbox, slot, flags));
        } else if (layer == Plan.Layer.READ) {
            // Spoil what the last READ left, so that only a new one passes the check.
            if (plan.verify()) stamps.write(incoming, slot, -1 - sequence);
            else incoming.set(JAVA_BYTE, slot + size - 1, (byte) ~(sequence & (window - 1)));
            accepted(pair.tryRead(sequence, inbox, slot, size, peerOutbox, slot, flags));
        } else {
            accepted(pair.tryFetchAndAdd(sequence, inbox, slot, peerInbox, 0, 1, flags));
        }
    }

    @Override
    void onCompleted(long sequence) {
        if (sequence == END_OF_ROUND) hasRoundEnded = true;
        for (; nextCompleted <= sequence; nextCompleted++) {
            if (layer == Plan.Layer.READ) stamps.check(incoming, slotOf(nextCompleted), nextCompleted & (window - 1));
            else if (layer == Plan.Layer.ATOMIC) checkCounter(slotOf(nextCompleted), nextCompleted - 1);
        }
    }

    private void checkCounter(long offset, long expected) {
        long found = incoming.get(JAVA_LONG, offset);
        if (found == expected) return;
        throw new CommandFailure("The counter is %d after %d additions. Please report it.".formatted(found, expected));
    }

    @Override
    public void endRound() {
        accepted(pair.trySend(END_OF_ROUND, outbox, 0, 0));
        awaitEndOfRound();
    }

    @Override
    public void follow(long operations) {
        awaitEndOfRound();
        accepted(pair.tryReceive(END_OF_ROUND, inbox, 0, 0));
        nextPosted += operations;
        if (layer == Plan.Layer.ATOMIC) checkCounter(0, nextPosted - 1);
        for (long last = nextPosted - Math.min(operations, window);
                layer == Plan.Layer.WRITE && last < nextPosted;
                last++) {
            stamps.check(incoming, slotOf(last), last);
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

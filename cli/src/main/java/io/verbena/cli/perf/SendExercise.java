package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;

/** SENDs: a ping-pong for latency, otherwise a stream. The receiver checks each message. */
final class SendExercise extends VerbsLink {
    private final boolean isPingPong;
    private long nextReceived = 1;
    private long nextReceive = 1;

    SendExercise(Plan plan, Device device, LocalPath path, Conversation peer, boolean leads) {
        super(plan, device, path, peer);
        isPingPong = plan.test().isPingPong();
        if (isPingPong || !leads) postReceives();
    }

    @Override
    public void lead(long operations) {
        for (long left = operations; left > 0; left--) {
            send(left == 1 && !isPingPong);
            if (isPingPong) awaitReceived(nextPosted);
        }
        if (!isPingPong) awaitAllCompleted();
    }

    @Override
    public void follow(long operations) {
        long end = (isPingPong ? nextPosted : nextReceived) + operations;
        while (isPingPong && nextPosted < end) {
            awaitReceived(nextPosted + 1);
            send(false);
        }
        awaitReceived(end);
    }

    private void send(boolean isAwaited) {
        awaitRoom();
        long sequence = nextPosted++;
        stamps.write(outgoing, slotOf(sequence), sequence);
        accepted(pair.trySend(sequence, outbox, slotOf(sequence), size, flagsFor(sequence, isAwaited)));
    }

    /** Reposts while it waits, which keeps that off the path between a message and its reply. */
    private void awaitReceived(long end) {
        while (nextReceived < end) {
            postReceives();
            poll();
        }
    }

    private void postReceives() {
        for (; nextReceive < nextReceived + window; nextReceive++) {
            accepted(pair.tryReceive(nextReceive, inbox, slotOf(nextReceive), size));
        }
    }

    @Override
    void onReceived(Completion completion) {
        if (completion.length() != size) {
            throw new CommandFailure(
                    "A message of %d bytes came as %d. Please report it.".formatted(size, completion.length()));
        }
        stamps.check(incoming, slotOf(completion.id()), nextReceived++);
    }
}

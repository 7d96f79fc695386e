package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;

/**
 * The SEND tests: a ping-pong for latency, and otherwise a one-way flow. An end writes its next message, checks the
 * last one and reposts its buffer while it has to wait anyway, never between a message and the reply.
 */
final class SendWorkload extends VerbsWorkload {
    private final boolean isPingPong;
    private long nextReceived = 1;
    private long nextChecked = 1;

    SendWorkload(TestPlan plan, Device device, QueuePairOptions options, ControlConnection peer, boolean isClient) {
        super(plan, device, options, peer);
        isPingPong = plan.test().isPingPong();
        for (long sequence = 1; sequence <= window && (isPingPong || !isClient); sequence++) postReceive(sequence);
        stampNext();
    }

    @Override
    public void runClient(long operations) {
        for (long left = operations; left > 0; left--) {
            send(left == 1 && !isPingPong);
            if (isPingPong) awaitReceived(nextPosted);
        }
        if (!isPingPong) awaitAllCompleted();
    }

    @Override
    public void endRound() {
        checkReceived();
    }

    @Override
    public void runServer(long operations) {
        long end = nextChecked + operations;
        while (isPingPong && nextPosted < end) {
            awaitReceived(nextPosted + 1);
            send(false);
        }
        awaitReceived(end);
        checkReceived();
    }

    private void send(boolean isAwaited) {
        long sequence = nextPosted;
        checkPosted(queuePair.trySend(sequence, sendBuffer, slotOf(sequence), size, flagsFor(sequence, isAwaited)));
        nextPosted = sequence + 1;
        stampNext();
    }

    private void stampNext() {
        awaitFreeSlot();
        payload.write(outgoing, slotOf(nextPosted), nextPosted);
    }

    private void awaitReceived(long end) {
        while (nextReceived < end) {
            checkReceived();
            poll();
        }
    }

    private void checkReceived() {
        for (long end = nextReceived; nextChecked < end; nextChecked++) {
            payload.check(incoming, slotOf(nextChecked), nextChecked);
            postReceive(nextChecked + window);
        }
    }

    private void postReceive(long sequence) {
        checkPosted(queuePair.tryReceive(sequence, receiveBuffer, slotOf(sequence), size));
    }

    @Override
    void onReceived(Completion completion) {
        if (completion.length() != size || completion.id() != nextReceived++) {
            throw new CommandFailure(
                    "Receive %d of %d bytes ended as: %s. Please report it.".formatted(nextReceived, size, completion));
        }
    }
}

package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import java.lang.invoke.VarHandle;

/** WRITE latency, as perftest measures it: each end watches the last byte of its inbox, and answers when it changes. */
final class WritePingPong extends VerbsLink {
    private static final int LOOKS_PER_POLL = 16;

    WritePingPong(Plan plan, Device device, LocalPath path, Conversation peer) {
        super(plan, device, path, peer);
    }

    @Override
    public void lead(long operations) {
        for (long i = 0; i < operations; i++) {
            write();
            awaitMessage(nextPosted - 1);
        }
    }

    @Override
    public void follow(long operations) {
        for (long i = 0; i < operations; i++) {
            awaitMessage(nextPosted);
            write();
        }
    }

    private void write() {
        awaitRoom();
        long sequence = nextPosted++;
        stamps.write(outgoing, slotOf(sequence), sequence);
        accepted(pair.tryWrite(sequence, outbox, slotOf(sequence), size, peerInbox, 0, flagsFor(sequence, false)));
    }

    private void awaitMessage(long sequence) {
        for (int looks = 0; incoming.get(JAVA_BYTE, size - 1) != (byte) sequence; looks++) {
            VarHandle.acquireFence();
            if (looks % LOOKS_PER_POLL == 0) poll();
        }
        VarHandle.acquireFence();
        spinner.onProgress();
        stamps.check(incoming, 0, sequence);
    }
}

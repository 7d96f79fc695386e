package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import java.lang.invoke.VarHandle;

/** WRITE latency, as perftest measures it: each end spins on the last byte of its buffer, and answers a change. */
final class WriteLatencyWorkload extends VerbsWorkload {
    private static final int SPINS_PER_POLL = 16;

    WriteLatencyWorkload(TestPlan plan, Device device, QueuePairOptions options, ControlConnection peer) {
        super(plan, device, options, peer);
    }

    @Override
    public void runClient(long operations) {
        for (long i = 0; i < operations; i++) {
            write();
            awaitMessage(nextPosted - 1);
        }
    }

    @Override
    public void runServer(long operations) {
        for (long i = 0; i < operations; i++) {
            awaitMessage(nextPosted);
            write();
        }
    }

    private void write() {
        awaitFreeSlot();
        long sequence = nextPosted++;
        payload.write(outgoing, slotOf(sequence), sequence);
        checkPosted(queuePair.tryWrite(
                sequence, sendBuffer, slotOf(sequence), size, peerReceiveBuffer, 0, flagsFor(sequence, false)));
    }

    private void awaitMessage(long sequence) {
        for (int spins = 0; incoming.get(JAVA_BYTE, size - 1) != (byte) sequence; spins++) {
            VarHandle.acquireFence();
            if (spins % SPINS_PER_POLL == 0) poll();
        }
        VarHandle.acquireFence();
        spinTimeout.onProgress();
        payload.check(incoming, 0, sequence);
    }
}

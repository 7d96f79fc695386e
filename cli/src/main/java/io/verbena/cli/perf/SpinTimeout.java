package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTimeout;
import java.util.concurrent.locks.LockSupport;

/** Fails a busy-polling loop that makes no progress in time. It does not read the clock while there is progress. */
final class SpinTimeout {
    private static final int SPINS_PER_CLOCK_READ = 1 << 14;
    private static final long MAX_NANOS_PER_BYTE = 100;

    private final int spinsPerClockRead = CorePinning.HAS_ONE_PROCESSOR ? 16 : SPINS_PER_CLOCK_READ;
    private final PeerTimeout timeout;
    private int spins;
    private boolean isTiming;
    private long deadline;

    SpinTimeout(ControlConnection peer, long messageBytes) {
        timeout = peer.timeout.plusNanos(MAX_NANOS_PER_BYTE * messageBytes);
    }

    void onProgress() {
        spins = 0;
        isTiming = false;
    }

    void onIdle() {
        if (++spins >= spinsPerClockRead) checkDeadline();
    }

    private void checkDeadline() {
        spins = 0;
        long now = System.nanoTime();
        if (!isTiming) deadline = now + timeout.duration().toNanos();
        isTiming = true;
        if (now - deadline > 0) {
            throw new CommandFailure(
                    "Nothing has come from the peer for %s. Check that it runs, and that the path works. %s"
                            .formatted(timeout, PeerTimeout.REMEDY));
        }
        if (CorePinning.HAS_ONE_PROCESSOR) LockSupport.parkNanos(1); // The peer needs the only processor.
    }
}

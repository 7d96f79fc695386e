package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.Patience;
import java.util.concurrent.locks.LockSupport;

/** Gives busy-polling a deadline, without reading the clock while things move. */
final class Spinner {
    private static final int SPINS_PER_LOOK = 1 << 14;
    private static final long SLOWEST_NANOS_PER_BYTE = 100;

    private final int spinsPerLook = Pinning.HAS_ONE_PROCESSOR ? 16 : SPINS_PER_LOOK;
    private final Patience patience;
    private int spins;
    private boolean isTiming;
    private long deadline;

    Spinner(Conversation peer, long messageBytes) {
        patience = peer.patience.plusNanos(SLOWEST_NANOS_PER_BYTE * messageBytes);
    }

    void onProgress() {
        spins = 0;
        isTiming = false;
    }

    void onIdle() {
        if (++spins >= spinsPerLook) look();
    }

    private void look() {
        spins = 0;
        long now = System.nanoTime();
        if (!isTiming) deadline = now + patience.duration().toNanos();
        isTiming = true;
        if (now - deadline > 0) {
            throw new CommandFailure(
                    "Nothing has come from the peer for %s. Check that it runs, and that the path works. %s"
                            .formatted(patience, Patience.REMEDY));
        }
        if (Pinning.HAS_ONE_PROCESSOR) LockSupport.parkNanos(1); // The peer needs the only processor.
    }
}

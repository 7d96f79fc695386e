package io.verbena.internal.linux;

/** Calls membarrier(2), which runs a full fence on every running thread of this process at the caller's cost. */
public final class Membarrier {
    private static final int PRIVATE_EXPEDITED = 1 << 3;
    private static final int REGISTER_PRIVATE_EXPEDITED = 1 << 4;

    public static final boolean IS_AVAILABLE =
            Linux.IS_SUPPORTED && Syscall.MEMBARRIER.attempt(REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;

    private Membarrier() {}

    public static void run() {
        Syscall.MEMBARRIER.call(PRIVATE_EXPEDITED, 0, 0);
    }
}

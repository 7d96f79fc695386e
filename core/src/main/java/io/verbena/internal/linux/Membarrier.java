package io.verbena.internal.linux;

/** A full memory fence on every running thread of this process, paid for by the caller alone: membarrier(2). */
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

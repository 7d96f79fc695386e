package io.verbena.internal.linux;

/** Detects the platform. The rest of this package, except {@link ArenaHold}, needs {@link #IS_SUPPORTED}. */
public final class Linux {
    private static final String ARCHITECTURE = System.getProperty("os.arch", "");

    public static final boolean IS_X86 = ARCHITECTURE.equals("amd64");

    public static final boolean IS_SUPPORTED =
            System.getProperty("os.name", "").equals("Linux") && (IS_X86 || ARCHITECTURE.equals("aarch64"));

    private Linux() {}

    /** Returns the effective user id, or 0 on a system that is not supported. */
    public static int userId() {
        return IS_SUPPORTED ? (int) Syscall.GETEUID.call(0, 0, 0) : 0;
    }

    /** A method handle declares {@code Throwable}, but a downcall throws nothing checked. */
    public static RuntimeException unchecked(Throwable failure) {
        if (failure instanceof Error error) throw error;
        return failure instanceof RuntimeException exception ? exception : new IllegalStateException(failure);
    }

    /** Lets another thread of the system run. Unlike {@link Thread#yield}, this does so from a virtual thread too. */
    public static void yieldProcessor() {
        var _ = Syscall.SCHED_YIELD.attemptWithoutErrno(0, 0, 0, 0, 0, 0);
    }
}

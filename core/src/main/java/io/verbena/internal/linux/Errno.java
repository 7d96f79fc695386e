package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;

/** Linux error numbers, and the per-thread buffer in which a downcall captures {@code errno}. */
public final class Errno {
    public static final int EPERM = 1;
    public static final int ENOENT = 2;
    public static final int EINTR = 4;
    public static final int EIO = 5;
    public static final int EMSGSIZE = 90;
    public static final int EAGAIN = 11;
    public static final int ENOMEM = 12;
    public static final int EACCES = 13;
    public static final int EFAULT = 14;
    public static final int EBUSY = 16;
    public static final int ENODEV = 19;
    public static final int EINVAL = 22;
    public static final int ENFILE = 23;
    public static final int EMFILE = 24;
    public static final int EFBIG = 27;
    public static final int ENOSPC = 28;
    public static final int EPIPE = 32;
    public static final int ENOSYS = 38;
    public static final int ENODATA = 61;
    public static final int EOPNOTSUPP = 95;
    public static final int EADDRINUSE = 98;
    public static final int EADDRNOTAVAIL = 99;
    public static final int ENETUNREACH = 101;
    public static final int ECONNRESET = 104;
    public static final int ETOOMANYREFS = 109;
    public static final int ETIMEDOUT = 110;
    public static final int ECONNREFUSED = 111;
    public static final int EHOSTUNREACH = 113;

    private static final ThreadLocal<MemorySegment> CAPTURE_SPACE =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(Linker.Option.captureStateLayout()));

    private Errno() {}

    /** Returns this thread's buffer, which is the first argument of a downcall that captures {@code errno}. */
    public static MemorySegment captureSpace() {
        return CAPTURE_SPACE.get();
    }

    public static int captured(MemorySegment captureSpace) {
        return captureSpace.get(JAVA_INT, 0);
    }

    public static String describe(int errno) {
        return switch (errno) {
            case EPERM -> "EPERM, not permitted";
            case ENOENT -> "ENOENT, not found";
            case EAGAIN -> "EAGAIN, busy for now";
            case ENOMEM -> "ENOMEM, out of memory";
            case EACCES -> "EACCES, permission denied";
            case EFAULT -> "EFAULT, bad address";
            case ENODATA -> "ENODATA, no such entry";
            case ETIMEDOUT -> "ETIMEDOUT, timed out";
            case ENETUNREACH, EHOSTUNREACH -> "no route to the host";
            case EBUSY -> "EBUSY, in use";
            case ENODEV -> "ENODEV, no such device";
            case EINVAL -> "EINVAL, invalid argument";
            case ENFILE -> "ENFILE, the system has too many open files";
            case EMFILE -> "EMFILE, too many open files";
            case EFBIG -> "EFBIG, file too large";
            case ENOSPC -> "ENOSPC, no space left";
            case ENOSYS -> "ENOSYS, not in this kernel";
            case EOPNOTSUPP -> "EOPNOTSUPP, not supported";
            case ECONNREFUSED -> "ECONNREFUSED, nobody listens";
            default -> "errno " + errno;
        };
    }
}

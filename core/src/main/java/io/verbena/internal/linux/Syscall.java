package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Locale;

/**
 * The system calls that Verbena makes, with their numbers on x86-64 and AArch64. All go through libc's {@code syscall}
 * function, so few method handles must be linked, and the libc's version and vendor do not matter.
 */
enum Syscall {
    READ(0, 63),
    WRITE(1, 64),
    CLOSE(3, 57),
    LSEEK(8, 62),
    MMAP(9, 222),
    MUNMAP(11, 215),
    SCHED_YIELD(24, 124),
    MADVISE(28, 233),
    SOCKET(41, 198),
    CONNECT(42, 203),
    SENDTO(44, 206),
    SENDMSG(46, 211),
    RECVMSG(47, 212),
    SHUTDOWN(48, 210),
    BIND(49, 200),
    LISTEN(50, 201),
    SETSOCKOPT(54, 208),
    GETSOCKOPT(55, 209),
    FCNTL(72, 25),
    FTRUNCATE(77, 46),
    GETEUID(107, 175),
    SCHED_SETAFFINITY(203, 122),
    SCHED_GETAFFINITY(204, 123),
    EPOLL_CTL(233, 21),
    MBIND(237, 235),
    OPENAT(257, 56),
    EPOLL_PWAIT(281, 22),
    ACCEPT4(288, 242),
    EVENTFD2(290, 19),
    EPOLL_CREATE1(291, 20),
    RECVMMSG(299, 243),
    SENDMMSG(307, 269),
    MEMFD_CREATE(319, 279),
    MEMBARRIER(324, 283),
    EPOLL_PWAIT2(441, 441);

    private final long number;

    Syscall(int onX86, int onArm) {
        number = Linux.IS_X86 ? onX86 : onArm;
    }

    /** Returns the result, or minus the error number. The caller keeps the memory behind pointer arguments alive. */
    long attempt(long a, long b, long c, long d, long e, long f) {
        MemorySegment errno = Errno.captureSpace();
        try {
            long result = (long) Downcall.SYSCALL.invokeExact(errno, number, a, b, c, d, e, f);
            return result == -1 ? -Errno.captured(errno) : result;
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    /** Returns -1 for every failure. Capturing {@code errno} would allocate unless the JIT inlined the whole call. */
    long attemptWithoutErrno(long a, long b, long c, long d, long e, long f) {
        try {
            return (long) Downcall.SYSCALL_WITHOUT_ERRNO.invokeExact(number, a, b, c, d, e, f);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    /** Like {@code attempt}, but repeats a failed call to get {@code errno}. A failed call must have no effect. */
    long attemptWithLazyErrno(long a, long b, long c, long d, long e, long f) {
        long result = attemptWithoutErrno(a, b, c, d, e, f);
        return result != -1 ? result : attempt(a, b, c, d, e, f);
    }

    long attempt(long a, long b, long c) {
        return attempt(a, b, c, 0, 0, 0);
    }

    long call(long a, long b, long c, long d, long e, long f) {
        return check(attempt(a, b, c, d, e, f));
    }

    long call(long a, long b, long c) {
        return check(attempt(a, b, c));
    }

    long check(long result) {
        if (result < 0) throw new SystemCallException(name().toLowerCase(Locale.ROOT), (int) -result);
        return result;
    }

    private static final class Downcall {
        static final MethodHandle SYSCALL =
                link(Linker.Option.firstVariadicArg(1), Linker.Option.captureCallState("errno"));
        static final MethodHandle SYSCALL_WITHOUT_ERRNO = link(Linker.Option.firstVariadicArg(1));

        private static MethodHandle link(Linker.Option... options) {
            return Linker.nativeLinker()
                    .downcallHandle(
                            Linker.nativeLinker().defaultLookup().findOrThrow("syscall"),
                            FunctionDescriptor.of(
                                    JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG,
                                    JAVA_LONG),
                            options);
        }
    }
}

package io.verbena.internal.linux;

/** An owned file descriptor. It closes once, so a number that the kernel has given out again is never hit. */
public final class FileDescriptorHandle implements AutoCloseable {
    private static final int F_GETFL = 3;
    private static final int F_SETFL = 4;
    private static final int F_DUPFD_CLOEXEC = 1030;
    private static final int O_NONBLOCK = 0x800;

    private volatile int number;

    FileDescriptorHandle(long number) {
        this.number = (int) number;
    }

    /** For a descriptor that a library owns. */
    public static void makeNonBlocking(int number) {
        Syscall.FCNTL.call(number, F_SETFL, Syscall.FCNTL.call(number, F_GETFL, 0) | O_NONBLOCK);
    }

    /** The number, or -1 once closed. Hold this object's monitor over a call that may race with {@link #close}. */
    public int number() {
        return number;
    }

    public synchronized FileDescriptorHandle duplicate() {
        return new FileDescriptorHandle(Syscall.FCNTL.call(number, F_DUPFD_CLOEXEC, 0));
    }

    @Override
    public synchronized void close() {
        if (number >= 0) close(number);
        number = -1;
    }

    /** Allocates nothing, so that a descriptor can be given up when the heap is full. */
    static void close(long number) {
        Syscall.CLOSE.attemptWithoutErrno(number, 0, 0, 0, 0, 0);
    }
}

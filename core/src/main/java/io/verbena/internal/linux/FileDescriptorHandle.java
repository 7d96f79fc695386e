package io.verbena.internal.linux;

/** Owns a file descriptor and closes it only once, so it never closes a number that the kernel has reused. */
public final class FileDescriptorHandle implements AutoCloseable {
    private static final int F_GETFL = 3;
    private static final int F_SETFL = 4;
    private static final int F_DUPFD_CLOEXEC = 1030;
    private static final int O_NONBLOCK = 0x800;

    private volatile int number;

    FileDescriptorHandle(long number) {
        this.number = (int) number;
    }

    /** Sets {@code O_NONBLOCK} on a descriptor that a native library owns. */
    public static void makeNonBlocking(int number) {
        Syscall.FCNTL.call(number, F_SETFL, Syscall.FCNTL.call(number, F_GETFL, 0) | O_NONBLOCK);
    }

    /** Returns the number, or -1 once closed. Hold this object's monitor during a call that may race with a close. */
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

    /** Does not allocate, so that a descriptor can be closed when the heap is full. */
    static void close(long number) {
        Syscall.CLOSE.attemptWithoutErrno(number, 0, 0, 0, 0, 0);
    }
}

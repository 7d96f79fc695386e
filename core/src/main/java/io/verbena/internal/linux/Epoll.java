package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A level-triggered epoll set that any thread can wake. One thread at a time may wait, and none during close. */
public final class Epoll implements AutoCloseable {
    public static final int READABLE = 0x1;
    public static final int WRITABLE = 0x4;

    private static final int CLOSE_ON_EXEC = 0x80000;
    private static final int NON_BLOCKING = 0x800;
    private static final int ADD = 1;
    private static final int DELETE = 2;
    private static final int MODIFY = 3;
    private static final int MAX_EVENTS = 64;
    // struct epoll_event is packed only on x86-64.
    private static final long EVENT_BYTES = Linux.IS_X86 ? 12 : 16;
    private static final long EVENT_DATA = EVENT_BYTES - Long.BYTES;

    private final MemorySegment events = Arena.ofAuto().allocate(MAX_EVENTS * EVENT_BYTES, 8);
    private final MemorySegment change = Arena.ofAuto().allocate(EVENT_BYTES, 8);
    private final MemorySegment scratch = Arena.ofAuto().allocate(JAVA_LONG, 2);
    private final MemorySegment one = Arena.ofAuto().allocateFrom(JAVA_LONG, 1);
    private final FileDescriptorHandle epoll;
    private final FileDescriptorHandle wakeup;
    private boolean hasPreciseWait = true;

    public Epoll() {
        epoll = new FileDescriptorHandle(Syscall.EPOLL_CREATE1.call(CLOSE_ON_EXEC, 0, 0));
        try {
            wakeup = new FileDescriptorHandle(Syscall.EVENTFD2.call(0, CLOSE_ON_EXEC | NON_BLOCKING, 0));
        } catch (SystemCallException failure) {
            epoll.close();
            throw failure;
        }
        add(wakeup.number(), READABLE);
    }

    /** Returns the set's own descriptor, which is readable while one of its members is ready. */
    public int number() {
        return epoll.number();
    }

    public void add(int descriptor, int interest) {
        Syscall.EPOLL_CTL.check(control(ADD, descriptor, interest));
    }

    public void modify(int descriptor, int interest) {
        control(MODIFY, descriptor, interest);
    }

    public void remove(int descriptor) {
        control(DELETE, descriptor, 0);
    }

    private long control(int operation, int descriptor, int interest) {
        synchronized (epoll) {
            change.set(JAVA_INT, 0, interest);
            change.set(JAVA_INT, EVENT_DATA, descriptor);
            return Syscall.EPOLL_CTL.attempt(epoll.number(), operation, descriptor, change.address(), 0, 0);
        }
    }

    /**
     * Sleeps until a descriptor is ready, a wake-up or the timeout. Returns the number of {@link #ready} descriptors.
     */
    public int await(long timeoutNanos) {
        long result = sleep(timeoutNanos);
        if (result == -Errno.EINTR) return 0;
        int count = (int) Syscall.EPOLL_PWAIT.check(result);
        for (int i = 0; i < count; i++) {
            if (ready(i) != wakeup.number()) continue;
            Syscall.READ.attempt(wakeup.number(), scratch.address(), Long.BYTES);
            events.set(JAVA_INT, i * EVENT_BYTES + EVENT_DATA, ready(count - 1));
            return count - 1;
        }
        return count;
    }

    private long sleep(long nanos) {
        if (hasPreciseWait) {
            scratch.setAtIndex(JAVA_LONG, 0, nanos / 1_000_000_000);
            scratch.setAtIndex(JAVA_LONG, 1, nanos % 1_000_000_000);
            long result =
                    Syscall.EPOLL_PWAIT2.attempt(epoll.number(), events.address(), MAX_EVENTS, scratch.address(), 0, 0);
            // Kernels before 5.11 lack epoll_pwait2, and older container profiles forbid it.
            if (result != -Errno.ENOSYS && result != -Errno.EPERM) return result;
            hasPreciseWait = false;
        }
        long millis = Math.min(Math.ceilDiv(nanos, 1_000_000), Integer.MAX_VALUE);
        return Syscall.EPOLL_PWAIT.attempt(epoll.number(), events.address(), MAX_EVENTS, millis, 0, 0);
    }

    /** Returns one of the descriptors that the last {@link #await} found ready. */
    public int ready(int index) {
        return events.get(JAVA_INT, index * EVENT_BYTES + EVENT_DATA);
    }

    public void wakeup() {
        synchronized (wakeup) {
            Syscall.WRITE.attempt(wakeup.number(), one.address(), Long.BYTES);
        }
    }

    @Override
    public void close() {
        wakeup.close();
        epoll.close();
    }
}

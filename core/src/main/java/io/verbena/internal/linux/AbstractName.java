package io.verbena.internal.linux;

import org.jspecify.annotations.Nullable;

/**
 * A name in the abstract namespace of Unix sockets, which one process of a network namespace holds until it closes the
 * name or dies. Any process can test for the name without waking its holder.
 */
public final class AbstractName implements AutoCloseable {
    private static final int SOCK_DGRAM = 2;

    private final FileDescriptorHandle socket = new FileDescriptorHandle(UnixSocket.newDescriptor(SOCK_DGRAM));

    private AbstractName() {}

    /** Returns null if the name is taken. */
    public static @Nullable AbstractName tryHold(String name) {
        var held = new AbstractName();
        if (UnixSocket.callWithName(Syscall.BIND, held.socket.number(), name) == 0) return held;
        held.close();
        return null;
    }

    /** Throws {@link SystemCallException} if the system cannot tell. */
    public static boolean isHeld(String name) {
        try (var probe = new AbstractName()) {
            long result = UnixSocket.callWithName(Syscall.CONNECT, probe.socket.number(), name);
            return result != -Errno.ECONNREFUSED && Syscall.CONNECT.check(result) == 0;
        }
    }

    @Override
    public void close() {
        socket.close();
    }
}

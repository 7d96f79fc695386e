package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.nio.charset.StandardCharsets.US_ASCII;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A non-blocking {@code SOCK_SEQPACKET} Unix socket that can pass file descriptors. Its name is abstract, so the socket
 * leaves nothing in the file system. Thread-safe.
 */
public final class UnixSocket implements AutoCloseable {
    /** The result of {@link #send} and {@link #receive} when the call would block. */
    public static final int WOULD_BLOCK = -1;
    /** The result of {@link #send} and {@link #receive} when the peer has closed its end. */
    public static final int ENDED = -2;

    private static final short AF_UNIX = 1;
    private static final int SOCK_SEQPACKET = 5;
    private static final int NON_BLOCKING_CLOSE_ON_EXEC = 0x80800;
    private static final int SOL_SOCKET = 1;
    private static final int SO_PEERCRED = 17;
    private static final int SCM_RIGHTS = 1;
    private static final int MSG_NOSIGNAL = 0x4000;
    private static final int MSG_CMSG_CLOEXEC = 0x4000_0000;
    private static final int SHUT_RDWR = 2;
    private static final int BACKLOG = 4096;

    // One block holds a struct msghdr, then its iovec, then a cmsghdr with room for one descriptor.
    private static final long VECTOR_POINTER = 16;
    private static final long VECTOR_COUNT = 24;
    private static final long CONTROL_POINTER = 32;
    private static final long CONTROL_LENGTH = 40;
    private static final long VECTOR = 56;
    private static final long CONTROL = 72;
    private static final long CONTROL_BYTES = 20;
    private static final long PASSED_DESCRIPTOR = CONTROL + 16;

    private final MemorySegment header = Arena.ofAuto().allocate(CONTROL + 24, 8);
    private final FileDescriptorHandle descriptor;
    private @Nullable FileDescriptorHandle passed;

    private UnixSocket(long descriptor) {
        this.descriptor = new FileDescriptorHandle(descriptor);
        header.set(JAVA_LONG, VECTOR_POINTER, header.address() + VECTOR);
        header.set(JAVA_LONG, VECTOR_COUNT, 1);
        header.set(JAVA_LONG, CONTROL_POINTER, header.address() + CONTROL);
    }

    public static UnixSocket listen(String name) {
        return open(Syscall.BIND, name);
    }

    public static UnixSocket connect(String name) {
        return open(Syscall.CONNECT, name);
    }

    private static UnixSocket open(Syscall bindOrConnect, String name) {
        var socket = new UnixSocket(newDescriptor(SOCK_SEQPACKET));
        try {
            bindOrConnect.check(callWithName(bindOrConnect, socket.number(), name));
            if (bindOrConnect == Syscall.BIND) Syscall.LISTEN.call(socket.number(), BACKLOG, 0);
            return socket;
        } catch (SystemCallException failure) {
            socket.close();
            throw failure;
        }
    }

    static long newDescriptor(int type) {
        return Syscall.SOCKET.call(AF_UNIX, type | NON_BLOCKING_CLOSE_ON_EXEC, 0);
    }

    /** Binds or connects the descriptor to an abstract name. Returns 0, or minus the error number. */
    static long callWithName(Syscall bindOrConnect, int descriptor, String name) {
        try (Arena arena = Arena.ofConfined()) {
            byte[] path = ("\0" + name).getBytes(US_ASCII);
            MemorySegment address = arena.allocate(Short.BYTES + (long) path.length, Short.BYTES);
            address.set(JAVA_SHORT, 0, AF_UNIX);
            MemorySegment.copy(path, 0, address, JAVA_BYTE, Short.BYTES, path.length);
            return bindOrConnect.attempt(descriptor, address.address(), address.byteSize());
        }
    }

    public int number() {
        return descriptor.number();
    }

    public synchronized @Nullable UnixSocket accept() {
        long result = Syscall.ACCEPT4.attempt(number(), 0, 0, NON_BLOCKING_CLOSE_ON_EXEC, 0, 0);
        if (result == -Errno.EAGAIN) return null;
        long accepted = Syscall.ACCEPT4.check(result);
        try {
            return new UnixSocket(accepted);
        } catch (RuntimeException | Error failure) {
            FileDescriptorHandle.close(accepted); // Otherwise the peer keeps a connection that nobody reads.
            throw failure;
        }
    }

    public synchronized int peerUserId() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment credentials = arena.allocate(JAVA_INT, 3); // pid, uid, gid
            MemorySegment length = arena.allocateFrom(JAVA_INT, (int) credentials.byteSize());
            Syscall.GETSOCKOPT.call(number(), SOL_SOCKET, SO_PEERCRED, credentials.address(), length.address(), 0);
            return credentials.getAtIndex(JAVA_INT, 1);
        }
    }

    /**
     * Sends a message with a copy of {@code attachment}. Returns its length, {@link #WOULD_BLOCK} or {@link #ENDED}.
     */
    public synchronized int send(MemorySegment message, @Nullable FileDescriptorHandle attachment) {
        prepare(message, attachment == null ? 0 : CONTROL_BYTES);
        if (attachment != null) {
            header.set(JAVA_LONG, CONTROL, CONTROL_BYTES);
            header.set(JAVA_INT, CONTROL + 8, SOL_SOCKET);
            header.set(JAVA_INT, CONTROL + 12, SCM_RIGHTS);
            header.set(JAVA_INT, PASSED_DESCRIPTOR, attachment.number());
        }
        long result = Syscall.SENDMSG.attempt(number(), header.address(), MSG_NOSIGNAL);
        if (result == -Errno.EPIPE || result == -Errno.ECONNRESET) return ENDED;
        return result == -Errno.EAGAIN ? WOULD_BLOCK : (int) Syscall.SENDMSG.check(result);
    }

    /** Makes both ends read end-of-file, but keeps the descriptor open. */
    public synchronized void shutDown() {
        Syscall.SHUTDOWN.attempt(number(), SHUT_RDWR, 0);
    }

    /** Receives one message. Returns its length, {@link #WOULD_BLOCK} or {@link #ENDED}. */
    public synchronized int receive(MemorySegment message) {
        dropAttachment();
        prepare(message, CONTROL_BYTES);
        long result = Syscall.RECVMSG.attempt(number(), header.address(), MSG_CMSG_CLOEXEC);
        // If the peer closed with unread messages, the kernel reports a reset before the peer's queued messages.
        if (result == -Errno.ECONNRESET) result = Syscall.RECVMSG.attempt(number(), header.address(), MSG_CMSG_CLOEXEC);
        if (result < 0) return result == -Errno.EAGAIN ? WOULD_BLOCK : ENDED;
        if (header.get(JAVA_LONG, CONTROL_LENGTH) >= CONTROL_BYTES) {
            passed = new FileDescriptorHandle(header.get(JAVA_INT, PASSED_DESCRIPTOR));
        }
        return result == 0 ? ENDED : (int) result;
    }

    /**
     * Takes the descriptor that came with the last message. The next receive closes a descriptor that was not taken.
     */
    public synchronized @Nullable FileDescriptorHandle takeAttachment() {
        FileDescriptorHandle attachment = passed;
        passed = null;
        return attachment;
    }

    private void prepare(MemorySegment message, long controlBytes) {
        header.set(JAVA_LONG, VECTOR, message.address());
        header.set(JAVA_LONG, VECTOR + 8, message.byteSize());
        header.set(JAVA_LONG, CONTROL_LENGTH, controlBytes);
    }

    private void dropAttachment() {
        if (passed != null) passed.close();
        passed = null;
    }

    @Override
    public synchronized void close() {
        dropAttachment();
        descriptor.close();
    }
}

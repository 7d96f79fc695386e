package io.verbena.internal.connection;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.linux.UnixSocket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

/**
 * Asks a listener of the kind {@link ListenerKind#SOCKETS}, on its Unix socket, for the TCP port on which its process
 * takes streams. The request is one byte, and the answer is the port, or 0 for none.
 */
public final class StreamPortRequest {
    public static final int BYTES = 1;

    private static final long POLL_NANOS = 100_000;

    private StreamPortRequest() {}

    public static int ask(String listenerName, Duration timeout) throws IOException {
        try (Arena arena = Arena.ofConfined();
                UnixSocket listener = UnixSocket.connect(listenerName)) {
            MemorySegment message = arena.allocate(JAVA_INT);
            listener.send(message.asSlice(0, BYTES), null);
            for (long start = System.nanoTime(); System.nanoTime() - start < timeout.toNanos(); ) {
                int length = listener.receive(message);
                if (length != UnixSocket.WOULD_BLOCK)
                    return length == Integer.BYTES ? (char) message.get(JAVA_INT, 0) : 0;
                LockSupport.parkNanos(POLL_NANOS);
            }
        } catch (SystemCallException failure) {
            throw new IOException(failure);
        }
        throw new SocketTimeoutException("The listener did not answer.");
    }

    public static void answer(UnixSocket client, int port) {
        try (Arena arena = Arena.ofConfined()) {
            client.send(arena.allocateFrom(JAVA_INT, port), null);
        }
    }
}

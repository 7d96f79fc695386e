package io.verbena.stream;

import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.Sockets;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Moves a stream's bytes, by RDMA or by TCP. It raises the events of its {@link StreamSocket}, and ends that socket.
 */
interface StreamDataPath {
    /** Takes over the TCP connection when the handshake has ended. */
    void start(Sockets.Channel tcp);

    /** Returns whether the peer is Verbena, and so ends its stream with an end marker. */
    boolean isPeerVerbena();

    /** Called when the TCP connection may have become readable or writable. */
    void onTcpReady();

    /** Returns how many bytes a read is sure to find. */
    long available();

    int read(ByteBuffer target);

    /** Returns a read-only view of the next bytes that lie together. Some must be {@link #available}. */
    MemorySegment peek();

    /** Drops this many bytes, which must be {@link #available}. */
    void skip(long bytes);

    /** Returns the next bytes without a copy, or null if that is impossible or would cost more than a copy. */
    default @Nullable Lease take() {
        return null;
    }

    /** Drops the unread bytes, so that the peer is not held up. */
    void discardInput();

    /** Returns whether the peer's end of the stream has arrived. Bytes before it may still be unread. */
    boolean hasInputEnded();

    /** Takes as many bytes as there is room for. The last of them may wait for {@link #flush}. */
    int append(ByteBuffer source) throws IOException;

    default long append(Block block, long offset, long length) throws IOException {
        return append(block.segment()
                .asSlice(offset, Math.min(length, Integer.MAX_VALUE >> 1))
                .asByteBuffer());
    }

    void flush() throws IOException;

    /** Returns how many of the last bytes written are not released yet, because the device may still read a lease. */
    default long heldBytes() {
        return 0;
    }

    void shutdownOutput() throws IOException;

    /**
     * Ends the connection once the written bytes are on their way. If the close is not orderly, the peer gets an error.
     */
    void close(boolean isOrderly);

    /** Returns whether the peer may lack some of the written bytes, should the connection fail now. */
    boolean mayHaveLostOutput();

    /** Stops receiving. Returns whether the peer may already have been told that its whole stream has arrived. */
    boolean stopReceiving();

    /** Called at each tick of the endpoint's keep-alive timer. */
    default void keepAlive(long now) {}

    /** Releases the connection at once. The bytes that have arrived stay readable. */
    void disconnect(boolean isOrderly);
}

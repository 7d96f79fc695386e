package io.verbena.stream;

import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.Sockets;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** How a stream's bytes travel. It raises its socket's events, and tells it of the end. */
interface StreamDataPath {
    /** The handshake is over, and the TCP connection is now this carrier's. */
    void start(Sockets.Channel tcp);

    /** Whether the stream ends in a marker. */
    boolean isPeerVerbena();

    /** The TCP connection may have something new. */
    void onTcpReady();

    /** How many bytes a read is sure to find. */
    long available();

    int read(ByteBuffer target);

    /** The next bytes without a copy, where that is possible and pays. */
    default @Nullable Lease take() {
        return null;
    }

    /** Drops what has come, so that the peer is not held up. */
    void discardInput();

    /** Whether the peer has said that nothing follows what has come. */
    boolean hasInputEnded();

    /** Takes what there is room for. Some of it may wait for {@link #flush}. */
    int append(ByteBuffer source) throws IOException;

    default long append(Block block, long offset, long length) throws IOException {
        return append(block.segment()
                .asSlice(offset, Math.min(length, Integer.MAX_VALUE >> 1))
                .asByteBuffer());
    }

    void flush() throws IOException;

    /** How many of the last bytes written reach back to a lease that is still in use. */
    default long heldBytes() {
        return 0;
    }

    void shutdownOutput() throws IOException;

    /** Ends the connection once what was written is on its way. Unless it is orderly, the peer gets an error. */
    void close(boolean isOrderly);

    /** Whether the peer may lack some of what was written, should the connection fail now. */
    boolean mayHaveLostOutput();

    /** Takes in nothing more. Returns whether the peer may already have been told that its whole stream has arrived. */
    boolean stopReceiving();

    /** Called regularly. */
    default void keepAlive(long now) {}

    /** Lets go of the connection at once. What has come stays readable. */
    void disconnect(boolean isOrderly);
}

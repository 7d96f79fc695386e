package io.verbena.sockets;

import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * What carries a connection's bytes after the upgrade. No call blocks. One thread at a time reads and one writes, and
 * any thread may make the other calls. A closed link counts as readable and writable, and its reads and writes throw.
 */
interface ConnectionLink {
    /** Returns the device's name, for the log. */
    String device();

    /** Returns 0 while nothing has come, and -1 at the end of the stream. */
    int read(ByteBuffer target) throws IOException;

    /** Returns 0 if there is no room. The bytes may wait for {@link #flush}. */
    int write(ByteBuffer source) throws IOException;

    /** Returns whether the peer sleeps on the TCP connection, and so has to be sent a doorbell there. */
    boolean flush() throws IOException;

    /** Throws if the peer has closed, and a write on TCP would have found that out by now. */
    void checkPeerReads() throws IOException;

    /** Throws if the peer has closed. */
    void checkPeerOpen() throws IOException;

    int available();

    /** Returns whether a read would find bytes, the end or a failure. */
    boolean isReadable();

    boolean isWritable();

    /** Lets a thread that spins for this link do the link's work. */
    default void poll() {}

    /** Returns whether a reader sleeps on the TCP connection. Otherwise the link signals its {@link ReadinessWaiters}. */
    boolean usesDoorbells();

    /** Has the next arrival wake a reader. The caller checks {@link #isReadable} once more before it sleeps. */
    void requestReadWakeUp();

    /** Spares the peer a doorbell, because the only reader is awake. */
    default void cancelReadWakeUp() {}

    /** Has the waiters signalled when there is room. The caller checks {@link #isWritable} once more before it sleeps. */
    void requestWriteWakeUp();

    /** Tells that the peer's end of the TCP connection has shut down its output, closed or died. */
    default void onTcpEnded() {}

    void shutdownOutput() throws IOException;

    /** What was written is still delivered. After that the peer gets the end of the stream, or else a reset. */
    void close(boolean resets);
}

package io.verbena.provider.spi;

import io.verbena.internal.util.SocketSelector;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * A reliable, ordered stream of bytes in both directions, which never blocks. The {@code try} methods arm nothing.
 * After an {@code await} method, {@link #onReady} runs once when that direction may be worth trying again.
 */
public interface ByteStream extends AutoCloseable {
    /** Set this before any other call, and again when the stream changes hands. The action may run on any thread. */
    void onReady(Runnable action);

    /** Returns the bytes that were read, or -1 at the end. */
    long tryRead(ByteBuffer target) throws IOException;

    long tryRead(ByteBuffer[] targets) throws IOException;

    /** Returns whether everything was taken. */
    boolean tryWrite(ByteBuffer source) throws IOException;

    boolean tryWrite(ByteBuffer[] sources) throws IOException;

    void awaitReadable();

    void awaitWritable();

    /** Returns the stream to use from now on, for which {@code selector} waits if it is a real socket. */
    default ByteStream movedTo(SocketSelector selector) throws IOException {
        return this;
    }

    @Override
    void close();
}

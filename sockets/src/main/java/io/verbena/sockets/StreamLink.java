package io.verbena.sockets;

import io.verbena.stream.StreamHandler;
import io.verbena.stream.StreamSocket;
import java.io.IOException;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A link over a stream, on a NIC or on {@code udp}. A stream's window is much smaller than TCP's buffers, on which programs
 * rely when both ends write before they read. So what the stream does not take at once waits on the heap.
 */
final class StreamLink implements ConnectionLink {
    private static final int MAX_BACKLOG_BYTES = 2 << 20;
    private static final int CHUNK_BYTES = 32 << 10;

    final StreamHandler events = new Events();

    private final StreamDriver driver;
    private final Consumer<StreamLink> onHandshakeEnded;
    private volatile ReadinessWaiters waiters = new ReadinessWaiters();

    // These mirror the stream's state for the threads that do not hold the driver's lock.
    private volatile int available;
    private volatile boolean isReadable;
    private volatile boolean isWritable = true;

    // The driver's lock guards the rest.
    @SuppressWarnings("NullAway.Init") // The stream is made with this link's handler, and set before any event.
    private StreamSocket stream;

    /** Each chunk holds its unsent bytes between its position and its limit. */
    private final Deque<ByteBuffer> backlog = new ArrayDeque<>();

    private @Nullable IOException writeFailure;
    private boolean isOutputShut;
    private boolean isClosed;

    /** @param onHandshakeEnded runs under the driver's lock, when the stream has connected or has failed to */
    StreamLink(StreamDriver driver, Consumer<StreamLink> onHandshakeEnded) {
        this.driver = driver;
        this.onHandshakeEnded = onHandshakeEnded;
    }

    void setStream(StreamSocket made) {
        stream = made;
        driver.links.add(this);
    }

    /** Only what does not change after the handshake may be asked of the stream without the driver's lock. */
    StreamSocket stream() {
        return stream;
    }

    void signalTo(ReadinessWaiters connections) {
        waiters = connections;
    }

    @Override
    public String device() {
        return stream.path().orElseThrow().device();
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        if (!isReadable) return 0;
        driver.lock();
        try {
            if (isClosed) throw new AsynchronousCloseException();
            return stream.read(target);
        } finally {
            updateReadiness();
            driver.unlock();
        }
    }

    @Override
    public int write(ByteBuffer source) throws IOException {
        driver.lock();
        try {
            if (isOutputShut) throw new AsynchronousCloseException();
            if (writeFailure != null) throw writeFailure;
            int begin = source.position();
            if (backlog.isEmpty()) {
                stream.cork();
                stream.write(source);
            }
            if (source.hasRemaining()) addToBacklog(source);
            return source.position() - begin;
        } finally {
            updateReadiness();
            driver.unlock();
        }
    }

    private void addToBacklog(ByteBuffer source) {
        ByteBuffer last = backlog.peekLast();
        if (last == null || last.limit() == last.capacity()) {
            if (isBacklogFull()) return;
            last = ByteBuffer.allocate(CHUNK_BYTES).limit(0);
            backlog.add(last);
        }
        int end = last.limit();
        int length = Math.min(source.remaining(), last.capacity() - end);
        last.limit(end + length).put(end, source, source.position(), length);
        source.position(source.position() + length);
    }

    private boolean isBacklogFull() {
        return backlog.size() >= MAX_BACKLOG_BYTES / CHUNK_BYTES;
    }

    @Override
    public boolean flush() throws IOException {
        driver.lock();
        try {
            stream.uncork();
            return false;
        } finally {
            driver.unlock();
        }
    }

    /** Ends the output, or closes the stream, once the backlog has gone. */
    private void sendBacklog() {
        try {
            while (!backlog.isEmpty()) {
                stream.write(backlog.element());
                if (backlog.element().hasRemaining()) return;
                backlog.remove();
            }
            if (isOutputShut && stream.isOpen() && stream.path().isPresent()) stream.shutdownOutput();
        } catch (IOException failure) {
            writeFailure = failure;
            backlog.clear();
        }
        if (isClosed) stream.close();
    }

    private void updateReadiness() {
        available = (int) stream.available();
        isReadable = stream.isReadable() || !stream.isOpen() || stream.state().hasEnded() || isClosed;
        isWritable = !isBacklogFull() || isOutputShut || !stream.isOpen();
    }

    /** A write finds that out by itself. */
    @Override
    public void checkPeerReads() {}

    @Override
    public void checkPeerOpen() throws IOException {
        driver.lock();
        try {
            if (stream.state().hasEnded()) throw new SocketException("Broken pipe");
        } finally {
            driver.unlock();
        }
    }

    @Override
    public int available() {
        return available;
    }

    @Override
    public boolean isReadable() {
        return isReadable;
    }

    @Override
    public boolean isWritable() {
        return isWritable;
    }

    @Override
    public void poll() {
        driver.tryPoll();
    }

    @Override
    public boolean usesDoorbells() {
        return false;
    }

    @Override
    public void requestReadWakeUp() {
        driver.takeOver();
    }

    @Override
    public void requestWriteWakeUp() {
        driver.takeOver();
    }

    @Override
    public void shutdownOutput() {
        driver.lock();
        try {
            isOutputShut = true;
            sendBacklog();
            updateReadiness();
        } finally {
            driver.unlock();
        }
    }

    @Override
    public void close(boolean resets) {
        driver.lock();
        try {
            if (isClosed) return;
            isClosed = isOutputShut = true;
            if (resets || stream.path().isEmpty() || !stream.isOpen()) {
                backlog.clear();
                stream.abort();
            } else {
                // The peer must not wait for this end to read, while this end waits for the peer to take the backlog.
                stream.shutdownInput();
                sendBacklog();
            }
        } catch (IOException _) {
            stream.abort();
        } finally {
            onChange();
            driver.unlock();
        }
    }

    /** Hold the driver's lock. */
    void onChange() {
        updateReadiness();
        if (stream.state().hasEnded()) driver.links.remove(this);
        waiters.signal();
    }

    private final class Events implements StreamHandler {
        @Override
        public void onConnected(StreamSocket connected) {
            onHandshakeEnded.accept(StreamLink.this);
        }

        @Override
        public void onReadable(StreamSocket readable) {
            onChange();
        }

        @Override
        public void onWritable(StreamSocket writable) {
            sendBacklog();
            onChange();
        }

        @Override
        public void onDisconnected(StreamSocket ended) {
            if (ended.path().isEmpty()) onHandshakeEnded.accept(StreamLink.this);
            else sendBacklog();
            onChange();
        }
    }
}

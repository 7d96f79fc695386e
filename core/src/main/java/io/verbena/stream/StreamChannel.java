package io.verbena.stream;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.GatheringByteChannel;
import java.nio.channels.ScatteringByteChannel;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * One end of a stream, whose calls block as a socket's do. Thread-safe: one thread reads and one writes at a time, and
 * any may close. After a timeout or an interrupt, which throw {@link InterruptedIOException}, the stream stays usable,
 * and the buffers' positions tell what was moved. For a write, so does {@link InterruptedIOException#bytesTransferred}.
 */
public final class StreamChannel implements ByteChannel, ScatteringByteChannel, GatheringByteChannel {
    /** What an attempt returns to {@link BlockingWait} when it has finished but has no count to give. */
    private static final long DONE = 1;

    private static final long RELEASE_CHECK_NANOS = 200_000;

    final StreamHandler events = new Events();
    private final BlockingStreamEndpoint endpoint;
    private final BlockingDriver driver;
    private final BlockingWait reading;
    private final BlockingWait writing;
    private final BlockingWait stateChange;

    @SuppressWarnings("NullAway.Init") // The socket is made with this channel's handler, and set before any event.
    private StreamSocket socket;

    StreamChannel(BlockingStreamEndpoint endpoint) {
        this.endpoint = endpoint;
        this.driver = endpoint.driver;
        this.reading = new BlockingWait(endpoint, "read");
        this.writing = new BlockingWait(endpoint, "write");
        this.stateChange = new BlockingWait(endpoint, "connect or close");
    }

    void setSocket(StreamSocket made) {
        socket = made;
        made.attach(this);
    }

    /** Hold the driver's lock to use the socket. */
    StreamSocket socket() {
        return socket;
    }

    /** This wait needs no timeout, because the handshake has its own deadline. */
    void awaitConnection() throws IOException {
        try {
            stateChange.retry(() -> {
                if (socket.path().isPresent()) return DONE;
                if (socket.state() == ConnectionState.CONNECTING) return 0;
                throw socket.failure().map(StreamErrors::withCallerStack).orElseGet(ClosedChannelException::new);
            });
        } catch (IOException failure) {
            driver.run(socket::abort);
            throw failure;
        }
    }

    /** Returns the stream's device, or {@code tcp}, and why the better devices were passed over. */
    public ChosenPath path() {
        return driver.locked(() -> socket.path().orElseThrow());
    }

    /** Returns the local address of the TCP connection. */
    public InetSocketAddress localAddress() {
        return driver.locked(() -> socket.localAddress().orElseThrow());
    }

    public InetSocketAddress remoteAddress() {
        return driver.locked(() -> socket.remoteAddress().orElseThrow());
    }

    /**
     * Whether the stream has connected by Verbena's handshake. With a plain TCP or brpc peer, a death may look like the
     * end of the stream.
     */
    public boolean isPeerVerbena() {
        return driver.locked(socket::isPeerVerbena);
    }

    public Counters counters() {
        return socket.counters();
    }

    /**
     * How long a read waits before it throws {@link SocketTimeoutException}. By default, or with zero, a read waits for
     * as long as the peer lives.
     */
    public void setReadTimeout(Duration timeout) {
        reading.setTimeout(timeout);
    }

    /** Like {@link #setReadTimeout}, for the whole of a write. */
    public void setWriteTimeout(Duration timeout) {
        writing.setTimeout(timeout);
    }

    /** How many bytes a read is sure to find without waiting. */
    public long available() {
        long bytes = driver.locked(socket::available);
        // After a read on TCP, nobody looks for more until the endpoint is polled.
        if (bytes == 0) driver.wake();
        return bytes;
    }

    /** Waits for at least a byte. Returns -1 only if the peer has ended the stream, and throws if it has died. */
    @Override
    public int read(ByteBuffer target) throws IOException {
        if (!target.hasRemaining()) return readNothing();
        return (int) reading.retry(() -> socket.read(target));
    }

    @Override
    public long read(ByteBuffer[] targets) throws IOException {
        return read(targets, 0, targets.length);
    }

    @Override
    public long read(ByteBuffer[] targets, int offset, int length) throws IOException {
        if (remaining(targets, offset, length) == 0) return readNothing();
        return reading.retry(() -> socket.read(targets, offset, length));
    }

    private int readNothing() throws IOException {
        if (!isOpen()) throw new ClosedChannelException();
        return 0;
    }

    private static long remaining(ByteBuffer[] buffers, int offset, int length) {
        Objects.checkFromIndexSize(offset, length, buffers.length);
        long bytes = 0;
        for (int i = offset; i < offset + length; i++) bytes += buffers[i].remaining();
        return bytes;
    }

    /**
     * Waits for the next bytes, and returns them in a lease that the caller closes: the block that they arrived in, or
     * else a copy. Empty at the end of the stream.
     *
     * @throws RdmaException if a copy is needed and the pool has no room
     */
    public Optional<Lease> take() throws IOException {
        var taken = new AtomicReference<@Nullable Lease>();
        reading.retry(() -> {
            taken.set(socket.tryTake());
            return taken.get() != null ? DONE : copyInto(taken);
        });
        return Optional.ofNullable(taken.get());
    }

    private long copyInto(AtomicReference<@Nullable Lease> taken) throws IOException {
        // With nothing to copy, a read only tells of the end or of a failure, and needs no room.
        if (socket.available() == 0) return socket.isReadable() ? socket.read(ByteBuffer.allocate(1)) : 0;
        try (Lease room = endpoint.context().leaseUnzeroed(endpoint.options().blockBytes())) {
            int read = socket.read(room.segment().asByteBuffer());
            if (read > 0) taken.set(room.slice(0, read));
            return read;
        }
    }

    /** Waits until the stream has taken all of the bytes. */
    @Override
    public int write(ByteBuffer source) throws IOException {
        int bytes = source.remaining();
        try {
            writing.retry(() -> {
                socket.write(source);
                return source.hasRemaining() ? 0 : DONE;
            });
        } catch (InterruptedIOException unfinished) {
            throw withCount(unfinished, bytes - source.remaining());
        }
        return bytes;
    }

    @Override
    public long write(ByteBuffer[] sources) throws IOException {
        return write(sources, 0, sources.length);
    }

    @Override
    public long write(ByteBuffer[] sources, int offset, int length) throws IOException {
        long bytes = remaining(sources, offset, length);
        try {
            writing.retry(() -> {
                socket.write(sources, offset, length);
                return remaining(sources, offset, length) > 0 ? 0 : DONE;
            });
        } catch (InterruptedIOException unfinished) {
            throw withCount(unfinished, bytes - remaining(sources, offset, length));
        }
        return bytes;
    }

    private static InterruptedIOException withCount(InterruptedIOException unfinished, long taken) {
        unfinished.bytesTransferred = (int) Math.min(taken, Integer.MAX_VALUE);
        return unfinished;
    }

    /**
     * Writes a lease of this endpoint's context without a copy. However the call ends, the bytes may be changed again
     * at once. So a timeout, an interrupt or a close waits until the device has sent the part that was taken, which
     * does not depend on the reader, and takes about the peer timeout if the peer has stopped.
     */
    public void write(Lease source) throws IOException {
        var written = new AtomicLong();
        var lastByte = new AtomicLong();
        try {
            writing.retry(() -> {
                long rest = source.size() - written.get();
                // With nothing left to write, the call only finds out whether the stream has broken.
                if (rest > 0 || socket.state() == ConnectionState.FAILED || !socket.isOpen())
                    written.addAndGet(socket.write(source, written.get(), rest));
                lastByte.setPlain(socket.bytesWritten());
                return written.get() == source.size() && socket.bytesReleased() == socket.bytesWritten() ? DONE : 0;
            });
        } catch (IOException | RuntimeException | Error thrown) {
            awaitRelease(lastByte.getPlain());
            if (thrown instanceof InterruptedIOException unfinished) throw withCount(unfinished, written.get());
            throw thrown;
        }
    }

    /**
     * Waits until the device has released that many bytes, at the latest until the queue pair's retries run out and end
     * the stream. An interrupt does not end the wait, but stays set.
     */
    private void awaitRelease(long bytes) {
        boolean isInterrupted = false;
        while (driver.call(() -> socket.bytesReleased() < bytes)) {
            isInterrupted |= Thread.interrupted();
            LockSupport.parkNanos(this, RELEASE_CHECK_NANOS);
        }
        if (isInterrupted) Thread.currentThread().interrupt();
    }

    /** Returns a view that reads from this channel. Closing the view closes the channel. */
    public InputStream inputStream() {
        return new StreamChannelInputStream(this);
    }

    /** Returns an unbuffered view that writes to this channel. Closing the view closes the channel. */
    public OutputStream outputStream() {
        return new StreamChannelOutputStream(this);
    }

    /** Sends the end of the stream after what was written. This end can go on reading. */
    public void shutdownOutput() throws IOException {
        stateChange.retry(() -> {
            socket.shutdownOutput();
            return DONE;
        });
    }

    /** Makes every read return the end of the stream, also a read that is waiting. */
    public void shutdownInput() throws IOException {
        stateChange.retry(() -> {
            socket.shutdownInput();
            return DONE;
        });
    }

    @Override
    public boolean isOpen() {
        return driver.locked(socket::isOpen);
    }

    /**
     * Wakes whoever waits here, and returns when the peer's device, or this host's TCP, has all that was written, so
     * that the program may exit once it has closed the endpoint too.
     *
     * @throws IOException if the bytes could not be delivered and no read or write has said so; the channel is closed
     *     all the same
     */
    @Override
    public void close() throws IOException {
        try {
            if (beginClose(socket::close))
                stateChange.retry(() -> socket.state().hasEnded() ? DONE : 0);
        } catch (ClosedChannelException _) {
            // The endpoint has closed meanwhile, which has ended the stream in one way or the other.
        }
        Optional<IOException> failure = driver.locked(
                () -> socket.closeFailure().map(StreamErrors::withCallerStack).map(socket::reported));
        if (failure.isPresent()) throw failure.get();
    }

    /** Closes without waiting, so that the peer gets an error in place of the end of the stream. */
    public void abort() {
        var _ = beginClose(socket::abort);
    }

    /** Returns whether there is a close to wait for. */
    private boolean beginClose(Runnable closer) {
        return driver.call(() -> {
            closer.run();
            wakeCallers();
            return socket.isDelivering();
        });
    }

    /** Hold the driver's lock. */
    void wakeCallers() {
        reading.signal();
        writing.signal();
    }

    @Override
    public String toString() {
        return driver.locked(socket::toString);
    }

    private final class Events implements StreamHandler {
        @Override
        public void onConnected(StreamSocket connected) {
            stateChange.signal();
        }

        @Override
        public void onReadable(StreamSocket readable) {
            reading.signal();
        }

        @Override
        public void onWritable(StreamSocket writable) {
            writing.signal();
        }

        @Override
        public void onDisconnected(StreamSocket ended) {
            wakeCallers();
            stateChange.signal();
        }
    }
}

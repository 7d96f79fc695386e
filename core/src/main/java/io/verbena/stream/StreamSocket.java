package io.verbena.stream;

import io.verbena.base.Counters;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.internal.runtime.Sockets;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.GatheringByteChannel;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.ScatteringByteChannel;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One end of a stream, which never blocks: a read or write moves what it can, and the {@link StreamHandler} hears when
 * to try again. It belongs to the thread that polls its endpoint. Close it in the end, however its connection fared.
 */
public final class StreamSocket implements ByteChannel, ScatteringByteChannel, GatheringByteChannel {
    static final int CONNECTED = 1;
    static final int READABLE = 2;
    static final int WRITABLE = 4;
    static final int DISCONNECTED = 8;

    private static final MemorySegment NO_BYTES = MemorySegment.NULL.asReadOnly();

    final StreamCounters counters = new StreamCounters();
    private final ReadyList.Entry readyEntry = new ReadyList.Entry() {
        @Override
        protected int process() {
            deliverEvent();
            return 1;
        }
    };

    /** The TCP connection runs this action when it is ready, on any thread. */
    final Runnable onTcpReady;

    private final StreamEndpointState shared;
    private final @Nullable WireTrace trace;
    private final CloseFailureHolder closeFailure;
    private final EventLoop.Timer closeDeadline;
    private StreamHandler handler;
    private @Nullable PendingStream pending;
    private @Nullable StreamDataPath dataPath;
    private @Nullable ChosenPath path;
    private @Nullable InetSocketAddress localAddress;
    private @Nullable InetSocketAddress remoteAddress;
    private @Nullable IOException failure;
    private @Nullable Object attachment;
    private ConnectionState state = ConnectionState.CONNECTING;
    private volatile boolean isTcpReady;
    private int events;
    private boolean isCorked;
    private boolean isInputShut;
    private boolean isOutputShut;
    private boolean isOpen = true;
    private boolean isOrderly = true;

    /** Whether an abort has dropped unread bytes, of which the peer is told. A close drops them on purpose. */
    private boolean hasDroppedInput;

    StreamSocket(StreamEndpointState shared, StreamHandler handler) {
        this.shared = shared;
        this.handler = handler;
        this.trace = shared.contextState.trace;
        this.closeFailure = new CloseFailureHolder(shared.deliveryFailures);
        this.closeDeadline =
                shared.loop.newTimer(() -> end(StreamErrors.undelivered(remoteAddress, shared.options.closeTimeout())));
        Runnable signal = shared.loop.newSignal(this::pollTcp);
        this.onTcpReady = () -> {
            isTcpReady = true;
            signal.run();
        };
        shared.add(this);
    }

    /** {@code CLOSED} or {@code FAILED} once the connection has ended, although bytes may be left to read. */
    public ConnectionState state() {
        return state;
    }

    /** Returns why the stream has {@code FAILED}. */
    public Optional<IOException> failure() {
        return Optional.ofNullable(failure);
    }

    /**
     * Returns why written bytes, or the end after them, may not have arrived, once the connection has ended. It is
     * empty after {@link #abort}, and once a read or a write has thrown that failure, so it is what a close has left to
     * report.
     */
    public Optional<IOException> closeFailure() {
        return closeFailure.get();
    }

    /** Returns the stream's device, or {@code tcp}, and why better devices were passed over. Empty until connected. */
    public Optional<ChosenPath> path() {
        return Optional.ofNullable(path);
    }

    /** Returns the local address of the TCP connection. Empty until the stream has connected. */
    public Optional<InetSocketAddress> localAddress() {
        return Optional.ofNullable(localAddress);
    }

    public Optional<InetSocketAddress> remoteAddress() {
        return Optional.ofNullable(remoteAddress);
    }

    /**
     * Whether the stream has connected by Verbena's handshake. With a plain TCP or brpc peer, a death may look like the
     * end of the stream.
     */
    public boolean isPeerVerbena() {
        return dataPath != null && dataPath.isPeerVerbena();
    }

    /** Returns this stream's counters, which any thread may read. */
    public Counters counters() {
        return StreamCounters.COUNTERS.of(counters);
    }

    public @Nullable Object attachment() {
        return attachment;
    }

    /** Keeps an object of the caller's with the socket. */
    public void attach(@Nullable Object value) {
        attachment = value;
    }

    /** How many bytes a read is sure to find. */
    public long available() {
        return dataPath == null || !isOpen || isInputShut ? 0 : dataPath.available();
    }

    /**
     * Whether a read is sure to find bytes, the end or a failure. If not, {@link StreamHandler#onReadable} tells when
     * that changes.
     */
    public boolean isReadable() {
        return dataPath != null
                && isOpen
                && (dataPath.available() > 0 || isInputShut || dataPath.hasInputEnded() || failure != null);
    }

    /**
     * Returns 0 while nothing has come, and -1 at the end of the stream.
     *
     * @throws IOException once all that came before a failure has been read
     */
    @Override
    public int read(ByteBuffer target) throws IOException {
        StreamDataPath current = connected();
        if (target.isReadOnly()) throw new IllegalArgumentException("Cannot read into a read-only buffer.");
        if (isInputShut) return -1;
        int read = current.read(target);
        counters.bytesRead += read;
        if (read > 0 || !target.hasRemaining()) return read;
        if (current.hasInputEnded()) return -1;
        if (failure != null) throw reported(StreamErrors.withCallerStack(failure));
        return 0;
    }

    @Override
    public long read(ByteBuffer[] targets) throws IOException {
        return read(targets, 0, targets.length);
    }

    @Override
    public long read(ByteBuffer[] targets, int offset, int length) throws IOException {
        Objects.checkFromIndexSize(offset, length, targets.length);
        var _ = connected();
        long total = 0;
        for (int i = offset; i < offset + length && (total == 0 || available() > 0); i++) {
            int read = read(targets[i]);
            if (read < 0) return -1;
            total += read;
            if (targets[i].hasRemaining()) break;
        }
        return total;
    }

    /**
     * Returns the next bytes in the block that they arrived in, as a lease that the caller closes. After null, use
     * {@link #read}: there are fewer bytes than {@link StreamOptions#copyThreshold}, the pool is full, or the stream is
     * on TCP.
     */
    public @Nullable Lease tryTake() throws IOException {
        StreamDataPath current = connected();
        Lease lease = isInputShut ? null : current.take();
        if (lease == null) return null;
        counters.bytesRead += lease.size();
        counters.bytesReadInPlace += lease.size();
        return lease;
    }

    /**
     * Returns the next bytes where they lie, read-only, without consuming them. On {@code shm} that is the memory into
     * which the peer wrote them. The view may hold fewer bytes than are {@link #available}, and is valid until the next
     * poll, read, {@link #skip} or close. It is empty if no byte is available, and {@link #read} then tells why.
     */
    public MemorySegment peek() throws IOException {
        StreamDataPath current = connected();
        return isInputShut || current.available() == 0 ? NO_BYTES : current.peek();
    }

    /** Consumes up to this many of the bytes that are {@link #available}, and returns how many those were. */
    public long skip(long bytes) throws IOException {
        StreamDataPath current = connected();
        long skipped = Math.clamp(bytes, 0, available());
        if (skipped > 0) current.skip(skipped);
        counters.bytesRead += skipped;
        counters.bytesReadInPlace += skipped;
        return skipped;
    }

    /** Takes as many bytes as there is room for, which may be none. The source may be changed again at once. */
    @Override
    public int write(ByteBuffer source) throws IOException {
        StreamDataPath current = writable();
        int written = append(current, source);
        flush(current);
        return written;
    }

    @Override
    public long write(ByteBuffer[] sources) throws IOException {
        return write(sources, 0, sources.length);
    }

    @Override
    public long write(ByteBuffer[] sources, int offset, int length) throws IOException {
        Objects.checkFromIndexSize(offset, length, sources.length);
        StreamDataPath current = writable();
        long total = 0;
        for (int i = offset; i < offset + length; i++) {
            total += append(current, sources[i]);
            if (sources[i].hasRemaining()) break;
        }
        flush(current);
        return total;
    }

    /**
     * Writes part of a lease of this endpoint's context without a copy, and returns how much was taken. The lease may
     * be closed at once, but those bytes must not change before {@link #bytesReleased} has passed them.
     */
    public long write(Lease source, long offset, long length) throws IOException {
        Objects.checkFromIndexSize(offset, length, source.size());
        Block block = InternalAccess.block(source, shared.contextState);
        StreamDataPath current = writable();
        long start = InternalAccess.offset(source) + offset;
        long written;
        try {
            written = onWritten(current.append(block, start, length));
        } catch (IOException | RuntimeException | Error thrown) {
            throw onWriteFailed(thrown);
        }
        flush(current);
        return written;
    }

    private int append(StreamDataPath current, ByteBuffer source) throws IOException {
        Objects.requireNonNull(source);
        try {
            return (int) onWritten(current.append(source));
        } catch (IOException | RuntimeException | Error thrown) {
            throw onWriteFailed(thrown);
        }
    }

    private void flush(StreamDataPath current) throws IOException {
        try {
            if (!isCorked) current.flush();
        } catch (IOException | RuntimeException | Error thrown) {
            throw onWriteFailed(thrown);
        }
    }

    private long onWritten(long bytes) {
        counters.bytesWritten += bytes;
        if (trace != null && bytes > 0) traceWrite(trace, bytes);
        return bytes;
    }

    private void traceWrite(WireTrace target, long bytes) {
        String from = WireTrace.quoted(StreamErrors.nameOf(localAddress));
        target.record("stream", from, WireTrace.quoted(StreamErrors.nameOf(remoteAddress)), bytes);
    }

    /** A local failure may have left half a write or half a frame behind, so it ends the stream. */
    private IOException onWriteFailed(Throwable thrown) {
        if (thrown instanceof IOException broken) return reported(broken);
        var broken = new IOException("Cannot write to the stream. " + thrown.getMessage(), thrown);
        end(reported(broken));
        if (thrown instanceof Error error) throw error;
        return broken;
    }

    /** Notes that the user is about to get this failure of the stream, and returns it. */
    IOException reported(IOException thrown) {
        closeFailure.dismiss();
        return thrown;
    }

    /** Gathers writes into as few messages as possible. The last message waits for {@link #uncork}. */
    public void cork() {
        isCorked = true;
    }

    public void uncork() throws IOException {
        isCorked = false;
        if (dataPath != null && state == ConnectionState.CONNECTED) flush(dataPath);
    }

    public long bytesWritten() {
        return counters.bytesWritten;
    }

    /**
     * Returns how many of the written bytes the stream no longer reads from their source. The count reaches
     * {@link #bytesWritten} whether or not the peer reads.
     */
    public long bytesReleased() {
        return counters.bytesWritten - (dataPath == null ? 0 : dataPath.heldBytes());
    }

    /** Sends the end of the stream after what was written. This end can go on reading. */
    public void shutdownOutput() throws IOException {
        StreamDataPath current = connected();
        if (isOutputShut) return;
        isOutputShut = true;
        raise(WRITABLE);
        if (!state.hasEnded()) current.shutdownOutput();
    }

    /** Makes every read return the end of the stream. The peer is not told. */
    public void shutdownInput() throws IOException {
        var _ = connected();
        isInputShut = true;
        raise(READABLE);
    }

    private StreamDataPath connected() throws IOException {
        if (!isOpen) throw StreamErrors.closed(shared.pollGuard.failure());
        if (dataPath != null) return dataPath;
        if (failure != null) throw StreamErrors.withCallerStack(failure);
        throw new NotYetConnectedException();
    }

    private StreamDataPath writable() throws IOException {
        StreamDataPath current = connected();
        if (isOutputShut) throw new ClosedChannelException();
        if (isTcpReady) pollTcp(); // A writer that never polls must still learn that the peer has gone.
        if (state.hasEnded())
            throw reported(failure != null ? StreamErrors.withCallerStack(failure) : brokenPipe(null));
        return current;
    }

    IOException brokenPipe(@Nullable String why) {
        return StreamErrors.brokenPipe(remoteAddress, why);
    }

    @Override
    public boolean isOpen() {
        return isOpen;
    }

    /**
     * Returns at once. What was written is delivered as the endpoint is polled, and then the end of the stream. By
     * {@link StreamHandler#onDisconnected}, {@link #closeFailure} tells if that has failed.
     */
    @Override
    public void close() {
        close(true);
    }

    /** Closes so that the peer gets an error in place of the end of the stream, as after a crash. */
    public void abort() {
        if (isOpen) closeFailure.dismiss();
        close(false);
    }

    private void close(boolean orderly) {
        if (!isOpen) return;
        isOpen = false;
        isOrderly = orderly;
        discardInput();
        if (state.hasEnded()) {
            if (!readyEntry.isInReadyList()) shared.remove(this);
        } else if (dataPath == null) {
            end(null);
        } else {
            state = ConnectionState.CLOSING;
            closeDeadline.start(shared.options.closeTimeout());
            dataPath.close(orderly);
        }
    }

    /** Returns whether an orderly close is still delivering the written bytes. */
    boolean isDelivering() {
        return state == ConnectionState.CLOSING && isOrderly;
    }

    private void discardInput() {
        if (dataPath == null) return;
        hasDroppedInput |= !isOrderly && !isInputShut && dataPath.available() > 0;
        dataPath.discardInput();
    }

    boolean hasDroppedInput() {
        return hasDroppedInput;
    }

    /**
     * Resets a stream that nobody has accepted. Returns whether it keeps bytes that its peer may count as delivered.
     */
    boolean resetUnaccepted() {
        closeFailure.dismiss();
        isOrderly = false;
        hasDroppedInput = true;
        if (pending != null) pending.finishIfClientHasSent();
        boolean isKept = dataPath != null && dataPath.stopReceiving() && dataPath.available() > 0;
        if (dataPath != null) endAsLost("its listener has closed");
        if (!isKept) abort();
        return isKept;
    }

    /** Ends the stream now, because the endpoint will not be polled again. */
    void drop() {
        IOException cause = null;
        if (shared.pollGuard.failure() != null) cause = StreamErrors.closed(shared.pollGuard.failure());
        else if (isDelivering()) cause = StreamErrors.abortedBeforeDelivery(remoteAddress);
        else isOrderly = false;
        hasDroppedInput |= available() > 0;
        isOpen = false;
        end(cause);
        if (dataPath != null) dataPath.disconnect(false); // An Error may have interrupted an earlier end().
        discardInput();
    }

    PendingStream beginHandshake(Duration timeout) {
        pending = new PendingStream(shared, this, timeout);
        return pending;
    }

    void setHandler(StreamHandler next) {
        handler = next;
    }

    void onHandshakeDone(StreamDataPath chosen, ChosenPath chosenPath, Sockets.Channel tcp) {
        pending = null;
        dataPath = chosen;
        path = chosenPath;
        counters.device = Adapter.Kind.of(chosenPath.device());
        localAddress = tcp.localSocketAddress();
        remoteAddress = tcp.remoteSocketAddress();
        state = ConnectionState.CONNECTED;
        shared.onConnected(chosen instanceof RdmaDataPath, tcp.remoteSocketAddress(), chosenPath);
        raise(CONNECTED);
        chosen.start(tcp);
    }

    void endAsLost(@Nullable String why) {
        end(StreamErrors.lost(remoteAddress, why));
    }

    /** Ends the connection, with this failure or without one. Only the first call counts. */
    void end(@Nullable IOException cause) {
        if (state.hasEnded()) return;
        boolean wasDelivering = isDelivering();
        failure = cause;
        state = cause == null ? ConnectionState.CLOSED : ConnectionState.FAILED;
        counters.device = null;
        closeDeadline.stop();
        if (pending != null) pending.cancel();
        pending = null;
        if (dataPath != null) dataPath.disconnect(isOrderly && cause == null);
        if (cause != null) shared.onFailed(remoteAddress, cause);
        boolean hasLostBytes = dataPath != null && counters.bytesWritten > 0 && dataPath.mayHaveLostOutput();
        if (cause != null && (hasLostBytes || wasDelivering)) closeFailure.set(cause, hasLostBytes);
        events = dataPath == null ? 0 : events | READABLE | WRITABLE;
        raise(DISCONNECTED);
    }

    void keepAlive(long now) {
        if (dataPath != null) dataPath.keepAlive(now);
    }

    private void pollTcp() {
        isTcpReady = false;
        if (dataPath != null) dataPath.onTcpReady();
        else if (pending != null) pending.poll();
    }

    /** Queues an event, which the endpoint's poll delivers to the handler. */
    void raise(int event) {
        events |= event;
        shared.readyList.add(readyEntry);
    }

    /** Delivers only one event, so that a handler's exception loses no other. Events wait for the handshake's end. */
    private void deliverEvent() {
        if (pending != null) pending.poll();
        int event = pending != null ? 0 : Integer.lowestOneBit(events);
        events &= ~event;
        if (pending == null && events != 0) shared.readyList.add(readyEntry);
        else if (state.hasEnded() && available() == 0) shared.remove(this);
        if (isInputShut || !isOpen) discardInput();
        if (event == DISCONNECTED && shared.hasUserHandlers && !shared.pollGuard.isClosing())
            closeFailure.onHandlerTold();
        shared.pollGuard.enterUserCode();
        switch (event) {
            case CONNECTED -> handler.onConnected(this);
            case READABLE -> {
                if (isOpen) handler.onReadable(this);
            }
            case WRITABLE -> {
                if (isOpen) handler.onWritable(this);
            }
            case DISCONNECTED -> handler.onDisconnected(this);
            default -> {}
        }
        shared.pollGuard.leaveUserCode();
    }

    @Override
    public String toString() {
        return path == null
                ? "stream, " + state
                : "stream to %s by %s".formatted(StreamErrors.nameOf(remoteAddress), path.device());
    }
}

package io.verbena.stream;

import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Carries a stream that has stayed on TCP. The endpoint {@link BusyPolledSockets polls} its socket while it is busy,
 * and otherwise the selector thread watches it.
 */
final class TcpDataPath implements StreamDataPath {

    private final StreamEndpointState shared;
    private final StreamSocket owner;
    private final Sockets.Channel tcp;
    private final boolean isFramed;
    private final TcpReader reader;
    private final TcpWriter writer;
    private final TcpReadBufferGrower readBufferGrower;

    /** Reading goes on after a write has failed, because the peer may have answered before it closed. */
    private @Nullable IOException writeFailure;

    /** This failure is reported only once the bytes that arrived before it have been read. */
    private @Nullable IOException readFailure;

    private boolean hasSentReceipt;
    private boolean hasOutputEnded;
    private boolean isClosing;
    private boolean awaitsReceipt;
    private boolean isDisconnected;

    TcpDataPath(StreamEndpointState shared, StreamSocket owner, Sockets.Channel tcp, boolean isFramed, byte[] unread) {
        this.shared = shared;
        this.owner = owner;
        this.tcp = tcp;
        this.isFramed = isFramed;
        this.reader = new TcpReader(isFramed, unread);
        this.writer = new TcpWriter(isFramed, shared.contextState.staging);
        this.readBufferGrower = new TcpReadBufferGrower(shared, reader, owner.counters, this::onTcpReady);
    }

    @Override
    public void start(Sockets.Channel sameTcp) {
        if (isFramed) tcp.keepAlive(shared.contextOptions.peerTimeout());
        if (reader.available() > 0) owner.raise(StreamSocket.READABLE);
        onTcpReady();
    }

    @Override
    public boolean isPeerVerbena() {
        return isFramed;
    }

    @Override
    public void onTcpReady() {
        var _ = poll();
        if (!isDisconnected) shared.busySockets.add(this);
    }

    /** Returns whether anything happened. */
    boolean poll() {
        if (isDisconnected) return false;
        boolean hasWritten = isWriteBlocked() && resumeWriting();
        return (wantsInput() && readAhead()) || hasWritten;
    }

    /** Has the selector thread watch the socket, which the endpoint no longer polls. */
    void watch() {
        if (wantsInput()) tcp.awaitReadable();
        if (isWriteBlocked()) tcp.awaitWritable();
    }

    /**
     * A framed stream reads beyond its unread bytes, so that a closing peer need not wait until the user reads them.
     */
    private boolean wantsInput() {
        return !isDisconnected && !hasTcpEnded() && (isFramed ? reader.hasRoom() : reader.available() == 0);
    }

    private boolean hasTcpEnded() {
        return reader.hasTcpEnded() || readFailure != null;
    }

    private boolean isWriteBlocked() {
        return !isDisconnected && writer.isBlocked() && writeFailure == null;
    }

    private boolean readAhead() {
        try {
            if (!reader.readAhead(tcp)) return false;
            if (reader.available() > 0 || reader.hasInputEnded()) owner.raise(StreamSocket.READABLE);
            if (isFramed && !reader.hasRoom()) readBufferGrower.onFull();
        } catch (IOException failure) {
            readFailure = failure;
        }
        checkEnd();
        return true;
    }

    private void checkEnd() {
        if (isDisconnected) return;
        if ((reader.hasEndMarker() || reader.hasTcpEnded()) && appendReceipt()) tryFlush();
        if (awaitsReceipt && reader.hasReceipt()) owner.end(null);
        if (reader.available() > 0 || (isFramed ? !hasTcpEnded() : readFailure == null)) return;
        if (reader.hasEndMarker() && !mayHaveLostOutput()) owner.end(null);
        else owner.endAsLost(whyItEnded());
    }

    private @Nullable String whyItEnded() {
        IOException failure = readFailure != null ? readFailure : writeFailure;
        if (failure != null) return failure.getMessage();
        return reader.hasEndMarker()
                ? "it went away without reading everything"
                : "it went away without closing the stream";
    }

    /** Appends the receipt if it is due, and returns whether it was. */
    private boolean appendReceipt() {
        if (!isFramed || hasSentReceipt || owner.hasDroppedInput()) return false;
        hasSentReceipt = true;
        writer.appendEmptyFrame(TcpFraming.RECEIPT);
        return true;
    }

    private void tryFlush() {
        try {
            flush();
        } catch (IOException _) {
            // The next write, or the close, meets the same failure.
        }
    }

    @Override
    public boolean mayHaveLostOutput() {
        return owner.bytesWritten() > 0 && !reader.hasReceipt();
    }

    @Override
    public boolean stopReceiving() {
        return hasSentReceipt;
    }

    @Override
    public long available() {
        return reader.available();
    }

    @Override
    public int read(ByteBuffer target) {
        int begin = target.position();
        boolean hadEnded = reader.hasInputEnded();
        try {
            if (isDisconnected || readFailure != null) reader.copyTo(target);
            else reader.read(tcp, target);
        } catch (IOException failure) {
            readFailure = failure;
        }
        onConsumed(hadEnded);
        return target.position() - begin;
    }

    @Override
    public MemorySegment peek() {
        return reader.peek();
    }

    @Override
    public void skip(long bytes) {
        boolean hadEnded = reader.hasInputEnded();
        reader.skip((int) bytes);
        onConsumed(hadEnded);
    }

    private void onConsumed(boolean hadEnded) {
        if (!isDisconnected && !hadEnded && reader.hasInputEnded()) owner.raise(StreamSocket.READABLE);
        checkEnd();
        if (wantsInput()) shared.busySockets.add(this);
        else if (isFramed && !isDisconnected && !reader.hasRoom()) readBufferGrower.onFull();
    }

    @Override
    public void discardInput() {
        reader.discard();
        checkEnd();
        if (wantsInput()) shared.busySockets.add(this);
    }

    @Override
    public boolean hasInputEnded() {
        return reader.hasInputEnded();
    }

    @Override
    public int append(ByteBuffer source) throws IOException {
        if (writeFailure != null) throw owner.brokenPipe(writeFailure.getMessage());
        if (isFramed && hasTcpEnded()) throw owner.brokenPipe(null);
        try {
            int taken = writer.append(tcp, source);
            if (writer.isBlocked()) awaitRoom();
            return taken;
        } catch (IOException failure) {
            throw onWriteFailed(failure);
        }
    }

    @Override
    public void flush() throws IOException {
        if (writeFailure != null || writer.isBlocked()) return;
        try {
            if (!writer.flush(tcp)) awaitRoom();
        } catch (IOException failure) {
            throw onWriteFailed(failure);
        }
    }

    /** The selector thread watches the socket too, since the writer may not be the thread that polls. */
    private void awaitRoom() {
        shared.busySockets.add(this);
        tcp.awaitWritable();
    }

    private boolean resumeWriting() {
        try {
            if (!writer.flush(tcp)) return false;
            owner.raise(StreamSocket.WRITABLE);
            if (hasOutputEnded) onOutputDelivered();
        } catch (IOException failure) {
            var _ = onWriteFailed(failure);
        }
        return true;
    }

    private IOException onWriteFailed(IOException failure) {
        writeFailure = failure;
        owner.raise(StreamSocket.WRITABLE);
        if (isClosing) finishClose();
        return owner.brokenPipe(failure.getMessage());
    }

    @Override
    public void shutdownOutput() throws IOException {
        hasOutputEnded = true;
        writer.appendEmptyFrame(TcpFraming.END);
        flush();
        if (!writer.isBlocked()) onOutputDelivered();
    }

    private void onOutputDelivered() {
        if (isClosing) finishClose();
        else if (!isFramed) tcp.shutdownOutput();
    }

    @Override
    public void close(boolean isOrderly) {
        if (!isOrderly) {
            tryFlush();
            owner.end(null);
            return;
        }
        if (!hasOutputEnded) writer.appendEmptyFrame(TcpFraming.END);
        hasOutputEnded = true;
        var _ = appendReceipt();
        tryFlush();
        isClosing = true;
        if (!isWriteBlocked()) finishClose();
    }

    /** Runs when nothing more can be written. The input may show that the peer will never read what was written. */
    private void finishClose() {
        if (isDisconnected) return;
        try {
            // A broken connection has only so much left to read, and the receipt is at the end of it.
            var _ = reader.discardArrived(
                    tcp, writeFailure == null ? TcpReader.DISCARDING_READS_PER_TURN : Integer.MAX_VALUE);
        } catch (IOException failure) {
            readFailure = failure;
        }
        boolean isPeerGone = readFailure != null || writeFailure != null || (isFramed && reader.hasTcpEnded());
        if (isPeerGone && mayHaveLostOutput()) owner.endAsLost(whyItEnded());
        else if (isFramed && shared.hasUserHandlers && mayHaveLostOutput()) awaitReceipt();
        else owner.end(null);
    }

    /** No thread waits for a polled socket, so it stays closing until its handler can be told the whole outcome. */
    private void awaitReceipt() {
        awaitsReceipt = true;
        tcp.shutdownOutput();
        shared.busySockets.add(this);
        shared.inProcessDeliveryCheck.add(tcp, () -> {
            reader.assumeReceipt();
            checkEnd();
        });
    }

    @Override
    public void keepAlive(long now) {
        writer.shrink();
    }

    @Override
    public void disconnect(boolean isOrderly) {
        if (isDisconnected) return;
        isDisconnected = true;
        shared.busySockets.remove(this);
        shared.inProcessDeliveryCheck.remove(tcp);
        readBufferGrower.stop();
        if (isOrderly) {
            new LingeringSocket(shared, tcp, reader, writer, isFramed, owner.bytesWritten() > 0).begin();
        } else {
            tcp.reset();
            writer.release();
        }
    }
}

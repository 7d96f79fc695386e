package io.verbena.stream;

import io.verbena.site.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A stream that has stayed on TCP. While it is busy it is {@link BusySockets polled}, and otherwise watched. */
final class TcpCarrier implements Carrier {
    static final String NAME = "tcp";

    private final Hub hub;
    private final StreamSocket owner;
    private final Sockets.Channel line;
    private final boolean isFramed;
    private final TcpReader reader;
    private final TcpWriter writer;

    /** The input goes on after that, for the peer may have answered before it closed. */
    private @Nullable IOException writeFailure;

    private boolean hasOutputEnded;
    private boolean isClosing;
    private boolean isDisconnected;

    TcpCarrier(Hub hub, StreamSocket owner, Sockets.Channel line, boolean isFramed, byte[] unread) {
        this.hub = hub;
        this.owner = owner;
        this.line = line;
        this.isFramed = isFramed;
        this.reader = new TcpReader(isFramed, unread);
        this.writer = new TcpWriter(isFramed);
    }

    @Override
    public void start(Sockets.Channel sameLine) {
        if (isFramed) line.keepAlive(hub.shared.peerTimeout());
        if (reader.available() > 0) owner.raise(StreamSocket.READABLE);
        onLineReady();
    }

    @Override
    public boolean isPeerVerbena() {
        return isFramed;
    }

    @Override
    public void onLineReady() {
        var _ = poll();
        if (!isDisconnected) hub.busySockets.add(this);
    }

    /** Returns whether anything happened. */
    boolean poll() {
        if (isDisconnected) return false;
        boolean hasWritten = isHeldUp() && resumeWriting();
        return (wantsInput() && readAhead()) || hasWritten;
    }

    /** It is no longer polled. */
    void watch() {
        if (wantsInput()) line.awaitReadable();
        if (isHeldUp()) line.awaitWritable();
    }

    private boolean wantsInput() {
        return !isDisconnected && reader.available() == 0 && !reader.hasLineEnded();
    }

    private boolean isHeldUp() {
        return !isDisconnected && writer.isBlocked() && writeFailure == null;
    }

    private boolean readAhead() {
        try {
            if (!reader.readAhead(line)) return false;
            if (reader.available() > 0 || reader.hasInputEnded()) owner.raise(StreamSocket.READABLE);
            checkEnd();
        } catch (IOException failure) {
            onReadFailed(failure);
        }
        return true;
    }

    private void checkEnd() {
        if (!isFramed || !reader.hasLineEnded()) return;
        if (reader.hasMarker()) owner.end(null);
        else owner.lose("it went away without closing the stream");
    }

    private void onReadFailed(IOException failure) {
        if (reader.hasMarker()) owner.end(null);
        else owner.lose(failure.getMessage());
    }

    @Override
    public long available() {
        return reader.available();
    }

    @Override
    public int read(ByteBuffer target) {
        int begin = target.position();
        if (isDisconnected) {
            reader.copyTo(target);
            return target.position() - begin;
        }
        boolean hadEnded = reader.hasInputEnded();
        try {
            reader.read(line, target);
            if (!hadEnded && reader.hasInputEnded()) owner.raise(StreamSocket.READABLE);
            checkEnd();
        } catch (IOException failure) {
            onReadFailed(failure);
        }
        if (wantsInput()) hub.busySockets.add(this);
        return target.position() - begin;
    }

    @Override
    public void discardInput() {
        reader.discard();
        if (wantsInput()) hub.busySockets.add(this);
    }

    @Override
    public boolean hasInputEnded() {
        return reader.hasInputEnded();
    }

    @Override
    public int append(ByteBuffer source) throws IOException {
        if (writeFailure != null) throw owner.brokenPipe(writeFailure.getMessage());
        try {
            int taken = writer.append(line, source);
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
            if (!writer.flush(line)) awaitRoom();
        } catch (IOException failure) {
            throw onWriteFailed(failure);
        }
    }

    /** It is watched as well, since the writer may not be the thread that polls. */
    private void awaitRoom() {
        hub.busySockets.add(this);
        line.awaitWritable();
    }

    private boolean resumeWriting() {
        try {
            if (!writer.flush(line)) return false;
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
        if (isClosing && writer.isBlocked() && !reader.hasMarker()) owner.lose(failure.getMessage());
        else if (isClosing) owner.end(null);
        return owner.brokenPipe(failure.getMessage());
    }

    @Override
    public void shutdownOutput() throws IOException {
        hasOutputEnded = true;
        writer.appendMarker();
        flush();
        if (!writer.isBlocked()) onOutputDelivered();
    }

    private void onOutputDelivered() {
        if (isClosing) owner.end(null);
        else if (!isFramed) line.shutdownOutput();
    }

    @Override
    public void close(boolean isOrderly) {
        isClosing = true;
        try {
            if (isOrderly && !hasOutputEnded) shutdownOutput();
            else flush();
        } catch (IOException _) {
            return; // That has ended the stream.
        }
        if (!isOrderly || !isHeldUp()) owner.end(null);
    }

    @Override
    public void keepAlive(long now) {
        writer.shrink();
    }

    @Override
    public void disconnect(boolean isOrderly) {
        if (isDisconnected) return;
        isDisconnected = true;
        hub.busySockets.remove(this);
        if (!isOrderly) line.reset();
        else if (isFramed && !reader.hasMarker()) new Linger(hub, line).begin();
        else line.close();
    }
}

package io.verbena.sockets;

import io.verbena.internal.linux.MemoryMapping;
import io.verbena.provider.shm.ShmDevice;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;

/**
 * A link between two processes of one host: a memory file with a {@link ByteRing} for each direction. It needs no
 * thread, lock or descriptor that other connections share. A sleeping reader is woken by a byte on the program's own TCP
 * connection, so a wake-up costs what it costs on TCP, and the JDK goes on handling timeouts, interrupts and closes.
 * What has been written outlives its writer, as it does in the kernel.
 */
final class RingLink implements ConnectionLink {
    /** Linux's pages are at most this large. The rings are aligned to it, so that freeing one never touches the other. */
    private static final int MAX_PAGE_BYTES = 64 << 10;

    static final long FILE_BYTES = MAX_PAGE_BYTES + 2L * ByteRing.CAPACITY;

    private static final int MIN_WRITABLE_BYTES = 64 << 10;

    final long peerProcess;
    final ReadinessWaiters waiters;

    private final MemoryMapping mapping;
    private final RingMonitor monitor;
    private final ByteRing in;
    private final ByteRing out;
    private final long outOffset;
    private volatile boolean hasTcpEnded;
    private volatile boolean isPeerDead;
    private volatile boolean isClosed;

    /** The monitor of this object guards this flag, and all writing. */
    private boolean isOutputShut;

    /** Takes over the mapping, which must have {@link #FILE_BYTES}. */
    RingLink(MemoryMapping mapping, boolean isClient, long peerProcess, ReadinessWaiters waiters, RingMonitor monitor) {
        this.mapping = mapping;
        this.peerProcess = peerProcess;
        this.waiters = waiters;
        this.monitor = monitor;
        this.out = ring(isClient ? 0 : 1);
        this.in = ring(isClient ? 1 : 0);
        this.outOffset = offsetOf(isClient ? 0 : 1);
        monitor.add(this);
    }

    private static long offsetOf(long direction) {
        return MAX_PAGE_BYTES + direction * ByteRing.CAPACITY;
    }

    private ByteRing ring(long direction) {
        MemorySegment file = mapping.segment();
        return new ByteRing(
                file.asSlice(direction * ByteRing.HEADER_BYTES, ByteRing.HEADER_BYTES),
                file.asSlice(offsetOf(direction), ByteRing.CAPACITY));
    }

    @Override
    public String device() {
        return ShmDevice.NAME;
    }

    /** An access that races with the close finds the memory unmapped. Any other such exception is about the caller's buffer. */
    private AsynchronousCloseException closedMeanwhile(IllegalStateException failure) {
        if (!isClosed) throw failure;
        return new AsynchronousCloseException();
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        try {
            // How the peer has ended is looked up first, because its last bytes come before that.
            boolean isGone = hasTcpEnded || isPeerDead;
            long flags = in.flags();
            int read = in.read(target);
            if (read > 0 || (flags == 0 && !isGone)) return read;
            // The kernel resets the connections of a process that dies with unread input.
            if ((flags & ByteRing.ENDED) == 0 && (flags != 0 || out.unreadBytes() > 0))
                throw new SocketException("Connection reset");
            return -1;
        } catch (IllegalStateException failure) {
            throw closedMeanwhile(failure);
        }
    }

    @Override
    public synchronized int write(ByteBuffer source) throws IOException {
        if (isOutputShut) throw new AsynchronousCloseException();
        return out.write(source);
    }

    @Override
    public boolean flush() throws IOException {
        try {
            return out.takeDoorbellRequest();
        } catch (IllegalStateException failure) {
            throw closedMeanwhile(failure);
        }
    }

    /** As on TCP, the first write to a peer that has closed in good order still succeeds. */
    @Override
    public void checkPeerReads() throws IOException {
        try {
            if (hasPeerClosed() && ((in.flags() & ByteRing.RESET) != 0 || out.unreadBytes() > 0)) checkPeerOpen();
        } catch (IllegalStateException failure) {
            throw closedMeanwhile(failure);
        }
    }

    @Override
    public void checkPeerOpen() throws IOException {
        try {
            if (hasPeerClosed()) throw new SocketException("Broken pipe");
        } catch (IllegalStateException failure) {
            throw closedMeanwhile(failure);
        }
    }

    /** A peer that has only shut down its output has said so, which tells its end of the TCP stream from a death. */
    private boolean hasPeerClosed() {
        boolean isTcpDown = hasTcpEnded;
        long flags = in.flags();
        return (flags & ByteRing.CLOSED) != 0 || isPeerDead || (isTcpDown && flags == 0);
    }

    @Override
    public int available() {
        try {
            return Math.clamp(in.readableBytes(), 0, ByteRing.CAPACITY);
        } catch (IllegalStateException _) {
            return 0;
        }
    }

    @Override
    public boolean isReadable() {
        try {
            return in.readableBytes() != 0 || in.flags() != 0 || hasTcpEnded || isPeerDead || isClosed;
        } catch (IllegalStateException _) {
            return true;
        }
    }

    @Override
    public boolean isWritable() {
        try {
            return out.hasRoom(MIN_WRITABLE_BYTES) || hasPeerClosed() || isClosed;
        } catch (IllegalStateException _) {
            return true;
        }
    }

    @Override
    public boolean usesDoorbells() {
        return true;
    }

    @Override
    public void requestReadWakeUp() {
        requestDoorbell(true);
    }

    @Override
    public void cancelReadWakeUp() {
        requestDoorbell(false);
    }

    private void requestDoorbell(boolean isWanted) {
        try {
            in.requestDoorbell(isWanted);
        } catch (IllegalStateException _) {
            // A closed link is readable, so nobody sleeps on it.
        }
    }

    @Override
    public void requestWriteWakeUp() {
        monitor.watchForRoom(this);
    }

    @Override
    public void onTcpEnded() {
        hasTcpEnded = true;
    }

    void onPeerDead() {
        if (isPeerDead) return;
        isPeerDead = true;
        waiters.signal();
    }

    /** Frees the pages of the outgoing ring if nothing has been written since the last call. */
    synchronized void shrinkIfIdle() {
        if (!isClosed && out.sweep()) mapping.discard(outOffset, ByteRing.CAPACITY);
    }

    @Override
    public synchronized void shutdownOutput() {
        if (!isOutputShut) out.addFlags(ByteRing.ENDED);
        isOutputShut = true;
    }

    @Override
    public synchronized void close(boolean resets) {
        if (isClosed) return;
        isClosed = isOutputShut = true;
        out.addFlags(ByteRing.CLOSED | (resets ? ByteRing.RESET : ByteRing.ENDED));
        monitor.remove(this, mapping);
    }
}

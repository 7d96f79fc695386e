package io.verbena.sockets;

import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/**
 * The JDK's socket under one of ours: a {@link Socket} or a {@link SocketChannel}. The two kinds differ in how they treat
 * interrupts and closes, and a connection keeps the behaviour of its kind after it has left TCP.
 */
abstract sealed class TcpSocket permits TcpSocket.OfSocket, TcpSocket.OfChannel {
    final Socket socket;
    private @Nullable InputStream input;

    /** The program's setting of TCP_NODELAY while Verbena needs that option on, and otherwise null. */
    private @Nullable Boolean programsNoDelay;

    private TcpSocket(Socket socket) {
        this.socket = socket;
    }

    abstract boolean isBlocking();

    /** Reads as the JDK does in the present mode. A timeout other than 0 needs a target on the heap. */
    abstract int read(ByteBuffer target, int timeoutMillis) throws IOException;

    /** Reads what has arrived, and waits at most a millisecond for it. */
    abstract int readNow(ByteBuffer target) throws IOException;

    abstract int write(ByteBuffer source) throws IOException;

    abstract long write(ByteBuffer[] sources, int offset, int length) throws IOException;

    /** Throws if the JDK would end the calling thread's operation for an interrupt. */
    abstract void checkInterrupt(boolean isWaiting) throws IOException;

    /** Returns whether a close with unread input reaches the peer as a reset, and not as the end of the stream. */
    abstract boolean resetsForUnreadInput();

    final InetSocketAddress localAddress() {
        return (InetSocketAddress) socket.getLocalSocketAddress();
    }

    final InetSocketAddress remoteAddress() {
        return (InetSocketAddress) socket.getRemoteSocketAddress();
    }

    private InputStream input() throws IOException {
        if (input == null) input = socket.getInputStream();
        return input;
    }

    final int available() throws IOException {
        return socket.isInputShutdown() ? 0 : input().available();
    }

    final int readStream(ByteBuffer target, int timeoutMillis) throws IOException {
        if (socket.isInputShutdown()) return -1;
        socket.setSoTimeout(timeoutMillis);
        int read = input().read(target.array(), target.arrayOffset() + target.position(), target.remaining());
        if (read > 0) target.position(target.position() + read);
        return read;
    }

    final int readStreamNow(ByteBuffer target) throws IOException {
        try {
            return readStream(target, 1);
        } catch (SocketTimeoutException _) {
            return 0;
        }
    }

    final synchronized boolean noDelay() throws SocketException {
        boolean actual = socket.getTcpNoDelay();
        return programsNoDelay == null ? actual : programsNoDelay;
    }

    final synchronized void setNoDelay(boolean on) throws SocketException {
        socket.setTcpNoDelay(on || programsNoDelay != null);
        if (programsNoDelay != null) programsNoDelay = on;
    }

    /** Nagle's algorithm would hold a marker or a doorbell back for 40 ms. The program still sees its own setting. */
    final synchronized void forceNoDelay() throws SocketException {
        programsNoDelay = noDelay();
        socket.setTcpNoDelay(true);
    }

    final synchronized void restoreNoDelay() {
        try {
            if (programsNoDelay != null) socket.setTcpNoDelay(programsNoDelay);
        } catch (SocketException _) {
            // The socket has been closed.
        }
        programsNoDelay = null;
    }

    /** Its buffers are all on the heap. */
    static final class OfSocket extends TcpSocket {
        private @Nullable OutputStream output;

        OfSocket(Socket socket) {
            super(socket);
        }

        @Override
        boolean isBlocking() {
            return true;
        }

        @Override
        int read(ByteBuffer target, int timeoutMillis) throws IOException {
            return readStream(target, timeoutMillis);
        }

        @Override
        int readNow(ByteBuffer target) throws IOException {
            return readStreamNow(target);
        }

        @Override
        int write(ByteBuffer source) throws IOException {
            if (output == null) output = socket.getOutputStream();
            int length = source.remaining();
            output.write(source.array(), source.arrayOffset() + source.position(), length);
            source.position(source.limit());
            return length;
        }

        @Override
        long write(ByteBuffer[] sources, int offset, int length) throws IOException {
            long written = 0;
            for (int i = offset; i < offset + length; i++) written += write(sources[i]);
            return written;
        }

        /** The {@link Socket} that the program holds closes itself for this exception. */
        @Override
        void checkInterrupt(boolean isWaiting) throws InterruptedIOException {
            Thread thread = Thread.currentThread();
            if (isWaiting && thread.isVirtual() && thread.isInterrupted()) throw new InterruptedIOException();
        }

        @Override
        boolean resetsForUnreadInput() {
            return false;
        }
    }

    static final class OfChannel extends TcpSocket {
        private final SocketChannel channel;

        OfChannel(SocketChannel channel) {
            super(channel.socket());
            this.channel = channel;
        }

        @Override
        boolean isBlocking() {
            return channel.isBlocking();
        }

        @Override
        int read(ByteBuffer target, int timeoutMillis) throws IOException {
            return timeoutMillis == 0 ? channel.read(target) : readStream(target, timeoutMillis);
        }

        @Override
        int readNow(ByteBuffer target) throws IOException {
            synchronized (channel.blockingLock()) {
                return channel.isBlocking() ? readStreamNow(target) : channel.read(target);
            }
        }

        @Override
        int write(ByteBuffer source) throws IOException {
            return channel.write(source);
        }

        @Override
        long write(ByteBuffer[] sources, int offset, int length) throws IOException {
            return channel.write(sources, offset, length);
        }

        /** The channel that the program holds closes itself for this exception. */
        @Override
        void checkInterrupt(boolean isWaiting) throws ClosedByInterruptException {
            if (Thread.currentThread().isInterrupted() && channel.isBlocking()) throw new ClosedByInterruptException();
        }

        /** The JDK shuts down the output of a registered channel before it closes the descriptor. */
        @Override
        boolean resetsForUnreadInput() {
            return !channel.isRegistered();
        }
    }
}

package io.verbena.internal.runtime;

import io.verbena.internal.util.SocketSelector;
import io.verbena.provider.spi.ByteStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketOption;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import jdk.net.ExtendedSocketOptions;

/** One end of a connection of the system's TCP. */
record TcpChannel(SocketChannel socket, SocketSelector.Watch watch) implements Sockets.Channel {
    private static final int KEEP_ALIVE_PROBES = 4;
    private static final int MAX_KEEP_ALIVE_SECONDS = 32_767;

    @Override
    public void onReady(Runnable action) {
        watch.onReady = action;
    }

    @Override
    public boolean finishConnecting() throws IOException {
        if (socket.finishConnect()) return true;
        watch.await(SelectionKey.OP_CONNECT);
        return false;
    }

    @Override
    public long tryRead(ByteBuffer target) throws IOException {
        return socket.read(target);
    }

    @Override
    public long tryRead(ByteBuffer[] targets) throws IOException {
        return socket.read(targets);
    }

    @Override
    public boolean tryWrite(ByteBuffer source) throws IOException {
        socket.write(source);
        return !source.hasRemaining();
    }

    @Override
    public boolean tryWrite(ByteBuffer[] sources) throws IOException {
        socket.write(sources);
        return !sources[sources.length - 1].hasRemaining();
    }

    @Override
    public void awaitReadable() {
        watch.await(SelectionKey.OP_READ);
    }

    @Override
    public void awaitWritable() {
        watch.await(SelectionKey.OP_WRITE);
    }

    @Override
    public ByteStream movedTo(SocketSelector selector) throws IOException {
        var moved = new TcpChannel(socket, selector.watch(socket));
        watch.cancel();
        return moved;
    }

    @Override
    public void shutdownOutput() {
        try {
            socket.shutdownOutput();
        } catch (IOException _) {
            // The connection has ended already.
        }
    }

    @Override
    public void keepAlive(Duration silence) {
        int seconds = Math.clamp(silence.toSeconds(), 1, MAX_KEEP_ALIVE_SECONDS);
        trySet(StandardSocketOptions.SO_KEEPALIVE, true);
        trySet(ExtendedSocketOptions.TCP_KEEPIDLE, seconds);
        trySet(ExtendedSocketOptions.TCP_KEEPINTERVAL, Math.max(1, seconds / KEEP_ALIVE_PROBES));
        trySet(ExtendedSocketOptions.TCP_KEEPCOUNT, KEEP_ALIVE_PROBES);
    }

    private <T> void trySet(SocketOption<T> option, T value) {
        try {
            socket.setOption(option, value);
        } catch (IOException | UnsupportedOperationException _) {
            // The connection has ended already, or this system keeps its own timing.
        }
    }

    @Override
    public InetSocketAddress localSocketAddress() {
        return (InetSocketAddress) socket.socket().getLocalSocketAddress();
    }

    @Override
    public InetSocketAddress remoteSocketAddress() {
        return (InetSocketAddress) socket.socket().getRemoteSocketAddress();
    }

    @Override
    public void reset() {
        trySet(StandardSocketOptions.SO_LINGER, 0);
        close();
    }

    @Override
    public void close() {
        watch.closeSocket();
    }
}

package io.verbena.netty;

import io.netty.channel.AbstractServerChannel;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.DefaultServerSocketChannelConfig;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.ServerSocketChannelConfig;
import io.verbena.stream.Acceptor;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.SocketChannel;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A listening channel that accepts Verbena, brpc and plain TCP clients. Each client's handshake runs on the event loop
 * that the child channel is registered with.
 */
public final class VerbenaServerSocketChannel extends AbstractServerChannel implements ServerSocketChannel {
    private final java.nio.channels.ServerSocketChannel socket = openSocket();
    private final ChannelIoHandle ioHandle = new ChannelIoHandle(this);
    private final AcceptLoop acceptLoop = new AcceptLoop();
    private final ServerSocketChannelConfig config;
    private volatile @Nullable Acceptor acceptor;

    public VerbenaServerSocketChannel() {
        config = new DefaultServerSocketChannelConfig(this, socket.socket()) {
            @Override
            protected void autoReadCleared() {
                acceptLoop.cancelRequest();
            }
        };
    }

    private static java.nio.channels.ServerSocketChannel openSocket() {
        try {
            return java.nio.channels.ServerSocketChannel.open();
        } catch (IOException failure) {
            throw new ChannelException("Cannot open a socket. Check `ulimit -n`.", failure);
        }
    }

    @Override
    public ServerSocketChannelConfig config() {
        return config;
    }

    @Override
    public boolean isOpen() {
        return socket.isOpen();
    }

    @Override
    public boolean isActive() {
        return acceptor != null && isOpen();
    }

    @Override
    public @Nullable InetSocketAddress localAddress() {
        return (InetSocketAddress) super.localAddress();
    }

    @Override
    public @Nullable InetSocketAddress remoteAddress() {
        return null;
    }

    @Override
    protected @Nullable SocketAddress localAddress0() {
        return socket.socket().getLocalSocketAddress();
    }

    @Override
    protected boolean isCompatible(EventLoop loop) {
        return ChannelIoHandle.isCompatibleWith(loop);
    }

    @Override
    protected void doRegister(ChannelPromise promise) {
        ioHandle.register(promise, promise::trySuccess);
    }

    @Override
    protected void doDeregister() {
        ioHandle.cancel();
    }

    @Override
    protected void doBind(SocketAddress local) throws IOException {
        socket.bind(local, config.getBacklog());
        acceptor = ioHandle.handler().endpoint().watch(socket, acceptLoop::onAcceptable);
    }

    @Override
    protected void doBeginRead() {
        acceptLoop.request();
    }

    @Override
    protected void doClose() throws IOException {
        Acceptor current = acceptor;
        if (current != null) current.close();
        else socket.close();
    }

    @SuppressWarnings("deprecation") // Netty deprecates RecvByteBufAllocator.Handle.
    private final class AcceptLoop extends ReadLoop {
        private boolean mayHaveClient = true;

        AcceptLoop() {
            super(VerbenaServerSocketChannel.this, ioHandle);
        }

        void onAcceptable() {
            mayHaveClient = true;
            run();
        }

        @Override
        boolean isReady() {
            return mayHaveClient;
        }

        @Override
        void readSome(RecvByteBufAllocator.Handle handle) {
            int accepted = 0;
            Exception failure = null;
            try {
                while (acceptOne()) {
                    accepted++;
                    handle.incMessagesRead(1);
                    if (!isOpen() || !handle.continueReading()) break;
                }
            } catch (IOException | ChannelException thrown) {
                failure = thrown;
            }
            if (accepted == 0 && failure == null) return;
            handle.readComplete();
            pipeline().fireChannelReadComplete();
            if (failure != null) pipeline().fireExceptionCaught(failure);
        }

        private boolean acceptOne() throws IOException {
            SocketChannel client = Objects.requireNonNull(acceptor).accept();
            mayHaveClient = client != null;
            if (client != null) deliver(new VerbenaSocketChannel(VerbenaServerSocketChannel.this, client));
            return mayHaveClient;
        }
    }
}

package io.verbena.netty;

import io.netty.buffer.ByteBuf;
import io.netty.channel.AbstractChannel;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelMetadata;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.ConnectTimeoutException;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.EventLoop;
import io.netty.channel.FileRegion;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.SocketChannelConfig;
import io.netty.util.concurrent.PromiseCombiner;
import io.verbena.base.Counters;
import io.verbena.stream.Hello;
import io.verbena.stream.StreamHandler;
import io.verbena.stream.StreamSocket;
import io.verbena.transport.ChosenPath;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.SocketTimeoutException;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ConnectionPendingException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.UnsupportedAddressTypeException;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A connection over RDMA, or over TCP where RDMA is unavailable. The channel becomes active when its handshake is over,
 * and an accepted channel is registered only then. The future of {@link #close} completes when the written bytes have
 * been delivered, and fails if they could not be.
 */
public final class VerbenaSocketChannel extends AbstractChannel implements SocketChannel {
    /** The hello with which the channel opens its connection: {@link Hello#DISCOVER} by default. */
    public static final ChannelOption<Hello> HELLO = ChannelOption.valueOf(VerbenaSocketChannel.class, "HELLO");

    private static final ChannelMetadata METADATA = new ChannelMetadata(false, 16);
    private static final Duration NO_TIMEOUT = Duration.ofDays(365);

    private final ChannelIoHandle ioHandle = new ChannelIoHandle(this);
    private final ChannelReader reader = new ChannelReader(this, ioHandle);
    private final TcpSocketAdapter tcp;
    private final VerbenaSocketChannelConfig config;
    private volatile @Nullable StreamSocket stream;
    private volatile @Nullable ChosenPath path;
    private volatile boolean isOpen = true;
    private volatile boolean isOutputShutdown;
    private volatile @Nullable PendingChannelClose pendingClose;
    private @Nullable ChannelWriter writer;

    /** The promise that the handshake completes: that of {@code connect}, or of an accepted channel's registration. */
    private @Nullable ChannelPromise connectPromise;

    public VerbenaSocketChannel() {
        this(null, openSocket());
    }

    VerbenaSocketChannel(@Nullable VerbenaServerSocketChannel parent, java.nio.channels.SocketChannel socket) {
        super(parent);
        this.tcp = new TcpSocketAdapter(socket);
        this.config = new VerbenaSocketChannelConfig(this, tcp, reader::cancelRequest);
    }

    private static java.nio.channels.SocketChannel openSocket() {
        try {
            return java.nio.channels.SocketChannel.open();
        } catch (IOException failure) {
            throw new ChannelException("Cannot open a socket. Check `ulimit -n`.", failure);
        }
    }

    /** Returns the device in use, or {@code tcp}, and why no better one was. Empty until the channel is active. */
    public Optional<ChosenPath> path() {
        return Optional.ofNullable(path);
    }

    /** Returns the stream's counters. Empty until the channel begins to connect. */
    public Optional<Counters> counters() {
        return Optional.ofNullable(stream).map(StreamSocket::counters);
    }

    StreamSocket stream() {
        StreamSocket current = stream;
        if (current == null) throw new NotYetConnectedException();
        return current;
    }

    @Override
    public @Nullable ServerSocketChannel parent() {
        return (ServerSocketChannel) super.parent();
    }

    @Override
    public SocketChannelConfig config() {
        return config;
    }

    @Override
    public ChannelMetadata metadata() {
        return METADATA;
    }

    @Override
    public boolean isOpen() {
        return isOpen;
    }

    @Override
    public boolean isActive() {
        return isOpen && path != null;
    }

    @Override
    public @Nullable InetSocketAddress localAddress() {
        return (InetSocketAddress) super.localAddress();
    }

    @Override
    public @Nullable InetSocketAddress remoteAddress() {
        return (InetSocketAddress) super.remoteAddress();
    }

    @Override
    protected @Nullable SocketAddress localAddress0() {
        return tcp.getLocalSocketAddress();
    }

    @Override
    protected @Nullable SocketAddress remoteAddress0() {
        return tcp.getRemoteSocketAddress();
    }

    @Override
    protected boolean isCompatible(EventLoop loop) {
        return ChannelIoHandle.isCompatibleWith(loop);
    }

    @Override
    protected void doRegister(ChannelPromise promise) {
        ioHandle.register(promise, () -> {
            config.setDefaultAllocator(ioHandle.handler().allocator);
            if (parent() == null || stream != null) promise.trySuccess();
            else acceptHandshake(promise);
        });
    }

    /** Handlers expect an accepted channel to be active from the start, so they are added only after the handshake. */
    private void acceptHandshake(ChannelPromise registration) {
        try {
            stream = ioHandle.handler().endpoint().accept(tcp.handOver(), new StreamEvents());
            connectPromise = registration;
        } catch (IOException failure) {
            registration.tryFailure(failure);
        }
    }

    @Override
    protected void doDeregister() {
        ioHandle.cancel();
    }

    @Override
    protected void doBind(SocketAddress local) throws IOException {
        tcp.bind(local);
    }

    @Override
    protected void doBeginRead() {
        reader.request();
    }

    @Override
    protected Object filterOutboundMessage(Object message) {
        if (message instanceof ByteBuf || message instanceof FileRegion) return message;
        throw new UnsupportedOperationException(
                "unsupported message type: %s (expected: ByteBuf, FileRegion). Add an encoder for it."
                        .formatted(message.getClass().getSimpleName()));
    }

    @Override
    protected void doWrite(ChannelOutboundBuffer queue) throws Exception {
        ChannelWriter current = Objects.requireNonNull(writer);
        for (int turns = config.getWriteSpinCount(); !queue.isEmpty() && !current.isFull(); turns--) {
            if (turns == 0) {
                ioHandle.handler().defer(((VerbenaUnsafe) unsafe())::resumeWriting);
                return;
            }
            if (!(queue.current() instanceof FileRegion region)) {
                current.writeBuffers(queue);
            } else if (current.writeFile(region, queue) == 0
                    && !current.isFull()
                    && region.equals(queue.current())
                    && region instanceof DefaultFileRegion file) {
                validateFileRegion(file, file.transferred());
            }
        }
    }

    @Override
    public boolean isInputShutdown() {
        return reader.isShutdown() || !isActive();
    }

    @Override
    public boolean isOutputShutdown() {
        return isOutputShutdown || !isActive();
    }

    @Override
    public boolean isShutdown() {
        return isInputShutdown() && isOutputShutdown();
    }

    @Override
    public ChannelFuture shutdownInput() {
        return shutdownInput(newPromise());
    }

    @Override
    public ChannelFuture shutdownInput(ChannelPromise promise) {
        ioHandle.runOnEventLoop(() -> {
            try {
                reader.shutdown();
                promise.trySuccess();
            } catch (IOException | NotYetConnectedException failure) {
                promise.tryFailure(failure);
            }
        });
        return promise;
    }

    @Override
    public ChannelFuture shutdownOutput() {
        return shutdownOutput(newPromise());
    }

    @Override
    public ChannelFuture shutdownOutput(ChannelPromise promise) {
        ioHandle.runOnEventLoop(() -> ((VerbenaUnsafe) unsafe()).shutdownOutput(promise));
        return promise;
    }

    @Override
    protected void doShutdownOutput() throws IOException {
        stream().shutdownOutput();
        isOutputShutdown = true;
    }

    @Override
    public ChannelFuture shutdown() {
        return shutdown(newPromise());
    }

    @Override
    public ChannelFuture shutdown(ChannelPromise promise) {
        ioHandle.runOnEventLoop(() -> {
            var both = new PromiseCombiner(eventLoop());
            both.addAll(shutdownOutput(), shutdownInput());
            both.finish(promise);
        });
        return promise;
    }

    @Override
    protected void doDisconnect() throws IOException {
        doClose();
    }

    @Override
    protected void doClose() throws IOException {
        isOpen = false;
        StreamSocket current = stream;
        if (current != null && pendingClose == null) {
            var close = new PendingChannelClose(this, current, ioHandle.handler());
            pendingClose = close;
            ioHandle.runOnEventLoop(() -> close.begin(tcp.resetsOnClose()));
        }
        if (!isRegistered()) ioHandle.cancel();
        ChannelPromise unfinished = takeConnectPromise();
        if (unfinished != null) unfinished.tryFailure(new ClosedChannelException());
        tcp.close();
    }

    private @Nullable ChannelPromise takeConnectPromise() {
        ChannelPromise promise = connectPromise;
        connectPromise = null;
        return promise;
    }

    @Override
    protected AbstractUnsafe newUnsafe() {
        return new VerbenaUnsafe();
    }

    private final class VerbenaUnsafe extends AbstractUnsafe {
        @Override
        public void connect(SocketAddress remote, @Nullable SocketAddress local, ChannelPromise promise) {
            if (promise.isDone() || !ensureOpen(promise)) return;
            if (stream != null) {
                promise.tryFailure(path != null ? new AlreadyConnectedException() : new ConnectionPendingException());
                return;
            }
            try {
                if (!(remote instanceof InetSocketAddress server)) throw new UnsupportedAddressTypeException();
                if (local != null) tcp.bind(local);
                int millis = config.getConnectTimeoutMillis();
                stream = ioHandle.handler()
                        .endpoint()
                        .connect(
                                tcp::handOver,
                                server,
                                config.hello(),
                                millis > 0 ? Duration.ofMillis(millis) : NO_TIMEOUT,
                                new StreamEvents());
            } catch (IOException | RuntimeException failure) {
                promise.tryFailure(failure);
                ioHandle.close();
                return;
            }
            connectPromise = promise;
            var _ = promise.addListener(outcome -> {
                if (outcome.isCancelled()) ioHandle.close();
            });
        }

        @Override
        public void close(ChannelPromise promise) {
            if (promise.isVoid() || path == null) {
                super.close(promise);
            } else if (promise.setUncancellable()) {
                super.close(newPromise().addListener(closed -> {
                    if (closed.isSuccess()) Objects.requireNonNull(pendingClose).reportTo(promise);
                    else promise.tryFailure(closed.cause());
                }));
            }
        }

        void resumeWriting() {
            flush0();
        }
    }

    private final class StreamEvents implements StreamHandler {
        @Override
        @SuppressWarnings("deprecation") // A reconnect uses a new socket, with another local address.
        public void onConnected(StreamSocket socket) {
            ChannelPromise promise = takeConnectPromise();
            if (promise == null) return;
            writer = new ChannelWriter(socket, ioHandle.handler().endpoint());
            path = socket.path().orElseThrow();
            invalidateLocalAddress();
            boolean isWanted = promise.trySuccess();
            if (parent() != null) return; // Completing the registration has fired channelActive.
            pipeline().fireChannelActive();
            if (!isWanted) ioHandle.close();
        }

        @Override
        public void onReadable(StreamSocket socket) {
            reader.run();
        }

        @Override
        public void onWritable(StreamSocket socket) {
            if (writer == null || !writer.isFull()) return;
            writer.onWritable();
            ((VerbenaUnsafe) unsafe()).resumeWriting();
        }

        /** An active channel learns of the disconnect by reading or writing, so that earlier bytes are read first. */
        @Override
        public void onDisconnected(StreamSocket socket) {
            PendingChannelClose close = pendingClose;
            if (close != null) close.check();
            ChannelPromise promise = takeConnectPromise();
            if (promise == null) return;
            IOException failure = socket.failure().orElseGet(ClosedChannelException::new);
            if (parent() != null) promise.tryFailure(withoutStack(failure));
            else if (failure instanceof SocketTimeoutException)
                promise.tryFailure(new ConnectTimeoutException(failure.getMessage()));
            else promise.tryFailure(failure);
            if (isOpen) ioHandle.close();
        }

        /** Netty logs each accepted channel that fails to register, and a health check would fill the log with stacks. */
        private static IOException withoutStack(IOException failure) {
            var brief = new IOException(failure.getMessage());
            brief.setStackTrace(new StackTraceElement[0]);
            return brief;
        }
    }
}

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
 * A connection on RDMA, or on TCP where that cannot be had. It becomes active when its handshake is over, and an accepted
 * one is registered only then. The future of {@link #close} completes when what was written has been delivered, and fails
 * if that could not be done.
 */
public final class VerbenaSocketChannel extends AbstractChannel implements SocketChannel {
    /** How it opens its connection: {@link Hello#VERBENA} by default. */
    public static final ChannelOption<Hello> HELLO = ChannelOption.valueOf(VerbenaSocketChannel.class, "HELLO");

    private static final ChannelMetadata METADATA = new ChannelMetadata(false, 16);
    private static final Duration NO_TIMEOUT = Duration.ofDays(365);

    private final Attachment attachment = new Attachment(this);
    private final Input input = new Input(this, attachment);
    private final ChannelSocket tcp;
    private final SocketConfig config;
    private volatile @Nullable StreamSocket stream;
    private volatile @Nullable ChosenPath path;
    private volatile boolean isOpen = true;
    private volatile boolean isOutputShut;
    private volatile @Nullable GracefulClose closing;
    private @Nullable Output output;

    /** That of the connect, or of an accepted channel's registration. */
    private @Nullable ChannelPromise opening;

    public VerbenaSocketChannel() {
        this(null, openSocket());
    }

    VerbenaSocketChannel(@Nullable VerbenaServerSocketChannel parent, java.nio.channels.SocketChannel socket) {
        super(parent);
        this.tcp = new ChannelSocket(socket);
        this.config = new SocketConfig(this, tcp, input::withdrawRequest);
    }

    private static java.nio.channels.SocketChannel openSocket() {
        try {
            return java.nio.channels.SocketChannel.open();
        } catch (IOException failure) {
            throw new ChannelException("Cannot open a socket. Check `ulimit -n`.", failure);
        }
    }

    /** The device that it got, or {@code tcp}, and why not a better one. Empty until it is active. */
    public Optional<ChosenPath> path() {
        return Optional.ofNullable(path);
    }

    /** Those of its stream. Empty until it begins to connect. */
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
        return Attachment.suits(loop);
    }

    @Override
    protected void doRegister(ChannelPromise promise) {
        attachment.register(promise, () -> {
            config.defaultTo(attachment.handler().allocator);
            if (parent() == null || stream != null) promise.trySuccess();
            else answer(promise);
        });
    }

    /** Handlers expect an accepted channel to be active from the start, so they are added only after the handshake. */
    private void answer(ChannelPromise registration) {
        try {
            stream = attachment.handler().endpoint().accept(tcp.handOver(), new Events());
            opening = registration;
        } catch (IOException failure) {
            registration.tryFailure(failure);
        }
    }

    @Override
    protected void doDeregister() {
        attachment.cancel();
    }

    @Override
    protected void doBind(SocketAddress local) throws IOException {
        tcp.bind(local);
    }

    @Override
    protected void doBeginRead() {
        input.request();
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
        Output writer = Objects.requireNonNull(output);
        for (int turns = config.getWriteSpinCount(); !queue.isEmpty() && !writer.isFull(); turns--) {
            if (turns == 0) {
                attachment.handler().defer(((Operations) unsafe())::resumeWriting);
                return;
            }
            if (!(queue.current() instanceof FileRegion region)) {
                writer.writeBuffers(queue);
            } else if (writer.writeFile(region, queue) == 0
                    && !writer.isFull()
                    && region.equals(queue.current())
                    && region instanceof DefaultFileRegion file) {
                validateFileRegion(file, file.transferred());
            }
        }
    }

    @Override
    public boolean isInputShutdown() {
        return input.isShut() || !isActive();
    }

    @Override
    public boolean isOutputShutdown() {
        return isOutputShut || !isActive();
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
        attachment.runAtHome(() -> {
            try {
                input.shut();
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
        attachment.runAtHome(() -> ((Operations) unsafe()).shutdownOutput(promise));
        return promise;
    }

    @Override
    protected void doShutdownOutput() throws IOException {
        stream().shutdownOutput();
        isOutputShut = true;
    }

    @Override
    public ChannelFuture shutdown() {
        return shutdown(newPromise());
    }

    @Override
    public ChannelFuture shutdown(ChannelPromise promise) {
        attachment.runAtHome(() -> {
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
        if (current != null && closing == null) {
            var close = new GracefulClose(this, current, attachment.handler());
            closing = close;
            attachment.runAtHome(() -> close.begin(tcp.resetsOnClose()));
        }
        if (!isRegistered()) attachment.cancel();
        ChannelPromise unfinished = takeOpening();
        if (unfinished != null) unfinished.tryFailure(new ClosedChannelException());
        tcp.close();
    }

    private @Nullable ChannelPromise takeOpening() {
        ChannelPromise promise = opening;
        opening = null;
        return promise;
    }

    @Override
    protected AbstractUnsafe newUnsafe() {
        return new Operations();
    }

    private final class Operations extends AbstractUnsafe {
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
                stream = attachment
                        .handler()
                        .endpoint()
                        .connect(
                                tcp::handOver,
                                server,
                                config.hello(),
                                millis > 0 ? Duration.ofMillis(millis) : NO_TIMEOUT,
                                new Events());
            } catch (IOException | RuntimeException failure) {
                promise.tryFailure(failure);
                attachment.close();
                return;
            }
            opening = promise;
            var _ = promise.addListener(outcome -> {
                if (outcome.isCancelled()) attachment.close();
            });
        }

        @Override
        public void close(ChannelPromise promise) {
            if (promise.isVoid() || path == null) {
                super.close(promise);
            } else if (promise.setUncancellable()) {
                super.close(newPromise().addListener(closed -> {
                    if (closed.isSuccess()) Objects.requireNonNull(closing).reportTo(promise);
                    else promise.tryFailure(closed.cause());
                }));
            }
        }

        void resumeWriting() {
            flush0();
        }
    }

    private final class Events implements StreamHandler {
        @Override
        @SuppressWarnings("deprecation") // A second socket has another address than the first.
        public void onConnected(StreamSocket socket) {
            ChannelPromise promise = takeOpening();
            if (promise == null) return;
            output = new Output(socket, attachment.handler().endpoint());
            path = socket.path().orElseThrow();
            invalidateLocalAddress();
            boolean isWanted = promise.trySuccess();
            if (parent() != null) return; // Its registration has told the pipeline.
            pipeline().fireChannelActive();
            if (!isWanted) attachment.close();
        }

        @Override
        public void onReadable(StreamSocket socket) {
            input.run();
        }

        @Override
        public void onWritable(StreamSocket socket) {
            if (output == null || !output.isFull()) return;
            output.onRoom();
            ((Operations) unsafe()).resumeWriting();
        }

        /** A channel that was active learns of its end by reading or writing, after all that came before. */
        @Override
        public void onDisconnected(StreamSocket socket) {
            GracefulClose close = closing;
            if (close != null) close.check();
            ChannelPromise promise = takeOpening();
            if (promise == null) return;
            IOException failure = socket.failure().orElseGet(ClosedChannelException::new);
            promise.tryFailure(
                    failure instanceof SocketTimeoutException
                            ? new ConnectTimeoutException(failure.getMessage())
                            : failure);
            if (isOpen) attachment.close();
        }
    }
}

package io.verbena.netty;

import io.netty.buffer.ByteBuf;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.ChannelInputShutdownReadComplete;
import io.netty.util.UncheckedBooleanSupplier;
import io.verbena.transport.Lease;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Reads a channel's stream, and passes the bytes and the end of input to the pipeline. */
@SuppressWarnings("deprecation") // Netty deprecates RecvByteBufAllocator.Handle, but still requires it.
final class ChannelReader extends ReadLoop {
    private final VerbenaSocketChannel channel;
    private final ChannelIoHandle ioHandle;
    private final UncheckedBooleanSupplier hasMore = this::isReady;
    private volatile boolean isShutdown;
    private boolean hasEnded;

    ChannelReader(VerbenaSocketChannel channel, ChannelIoHandle ioHandle) {
        super(channel, ioHandle);
        this.channel = channel;
        this.ioHandle = ioHandle;
    }

    boolean isShutdown() {
        return isShutdown;
    }

    void shutdown() throws IOException {
        channel.stream().shutdownInput();
        isShutdown = true;
    }

    @Override
    boolean isReady() {
        return !hasEnded && channel.stream().isReadable();
    }

    /** As on epoll, an end of input with no bytes before it is reported without waiting for a read request. */
    @Override
    boolean mustReadUnasked() {
        return !isShutdown && channel.stream().available() == 0;
    }

    @Override
    void readSome(RecvByteBufAllocator.Handle handle) {
        Throwable failure = null;
        try {
            while (readOne(handle)
                    && isReady()
                    && (handle instanceof RecvByteBufAllocator.ExtendedHandle extended
                            ? extended.continueReading(hasMore)
                            : handle.continueReading())) {}
        } catch (IOException | RuntimeException | OutOfMemoryError thrown) {
            failure = thrown;
            hasEnded = !(thrown instanceof RuntimeException);
        }
        handle.readComplete();
        channel.pipeline().fireChannelReadComplete();
        if (failure != null) channel.pipeline().fireExceptionCaught(failure);
        if (hasEnded) onEndOfStream();
    }

    /** Reads one buffer into the pipeline. Returns false if there were no bytes. */
    private boolean readOne(RecvByteBufAllocator.Handle handle) throws IOException {
        Lease block = channel.stream().tryTake();
        ByteBuf buffer =
                block == null ? copy(handle) : ioHandle.handler().allocator.wrap(block);
        if (buffer == null) return false;
        if (block != null) {
            handle.attemptedBytesRead(buffer.readableBytes());
            handle.lastBytesRead(buffer.readableBytes());
        }
        handle.incMessagesRead(1);
        deliver(buffer);
        return true;
    }

    private @Nullable ByteBuf copy(RecvByteBufAllocator.Handle handle) throws IOException {
        ByteBuf buffer = handle.allocate(channel.alloc());
        int read = 0;
        try {
            handle.attemptedBytesRead(buffer.writableBytes());
            read = buffer.writeBytes(channel.stream(), buffer.writableBytes());
        } finally {
            if (read <= 0) buffer.release();
        }
        handle.lastBytesRead(read);
        hasEnded = read < 0;
        return read > 0 ? buffer : null;
    }

    private void onEndOfStream() {
        if (!channel.isOpen()) return;
        if (!isShutdown && !channel.config().isAllowHalfClosure()) {
            ioHandle.close();
            return;
        }
        boolean wasOpen = !isShutdown;
        isShutdown = true;
        if (wasOpen) channel.pipeline().fireUserEventTriggered(ChannelInputShutdownEvent.INSTANCE);
        channel.pipeline().fireUserEventTriggered(ChannelInputShutdownReadComplete.INSTANCE);
    }
}

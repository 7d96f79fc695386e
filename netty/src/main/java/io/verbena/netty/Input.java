package io.verbena.netty;

import io.netty.buffer.ByteBuf;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.ChannelInputShutdownReadComplete;
import io.netty.util.UncheckedBooleanSupplier;
import io.verbena.transport.Lease;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Passes a stream's bytes, and its end, to a channel's pipeline. */
@SuppressWarnings("deprecation") // The handles of receive allocators.
final class Input extends ReadLoop {
    private final VerbenaSocketChannel channel;
    private final Attachment attachment;
    private final UncheckedBooleanSupplier hasMore = this::isReady;
    private volatile boolean isShut;
    private boolean hasEnded;

    Input(VerbenaSocketChannel channel, Attachment attachment) {
        super(channel, attachment);
        this.channel = channel;
        this.attachment = attachment;
    }

    boolean isShut() {
        return isShut;
    }

    void shut() throws IOException {
        channel.stream().shutdownInput();
        isShut = true;
    }

    @Override
    boolean isReady() {
        return !hasEnded && channel.stream().isReadable();
    }

    /** As on epoll, an end with no bytes before it is told at once. */
    @Override
    boolean isUrgent() {
        return !isShut && channel.stream().available() == 0;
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
        if (hasEnded) onEnd();
    }

    /** Returns whether there were bytes. */
    private boolean readOne(RecvByteBufAllocator.Handle handle) throws IOException {
        Lease block = channel.stream().tryTake();
        ByteBuf buffer =
                block == null ? copy(handle) : attachment.handler().allocator.wrap(block);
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

    private void onEnd() {
        if (!channel.isOpen()) return;
        if (!isShut && !channel.config().isAllowHalfClosure()) {
            attachment.close();
            return;
        }
        boolean isNews = !isShut;
        isShut = true;
        if (isNews) channel.pipeline().fireUserEventTriggered(ChannelInputShutdownEvent.INSTANCE);
        channel.pipeline().fireUserEventTriggered(ChannelInputShutdownReadComplete.INSTANCE);
    }
}

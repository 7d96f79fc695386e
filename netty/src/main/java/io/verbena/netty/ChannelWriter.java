package io.verbena.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.CompositeByteBuf;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.FileRegion;
import io.verbena.stream.StreamEndpoint;
import io.verbena.stream.StreamSocket;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;

/**
 * Writes a channel's flushed messages to its stream. A buffer is sent without a copy only if the channel holds the last
 * reference to it, so that nobody can change the buffer after its promise has completed.
 */
final class ChannelWriter {
    private final StreamSocket stream;
    private final Context context;
    private final int copyThreshold;
    private final ChannelOutboundBuffer.MessageProcessor gatherer = this::gather;
    private final WritableByteChannel fileTarget = new FileTarget();
    private boolean isFull;

    ChannelWriter(StreamSocket stream, StreamEndpoint endpoint) {
        this.stream = stream;
        this.context = endpoint.context();
        this.copyThreshold = endpoint.options().copyThreshold();
    }

    /** Whether the stream has refused bytes. If so, the stream calls {@code onWritable} when it has room again. */
    boolean isFull() {
        return isFull;
    }

    void onWritable() {
        isFull = false;
    }

    /** Writes the buffers at the head of the queue as one batch, and only then completes their promises. */
    void writeBuffers(ChannelOutboundBuffer queue) throws Exception {
        long before = stream.bytesWritten();
        stream.cork();
        try {
            queue.forEachFlushedMessage(gatherer);
        } finally {
            stream.uncork();
        }
        queue.removeBytes(stream.bytesWritten() - before);
    }

    private boolean gather(Object message) throws IOException {
        if (!(message instanceof ByteBuf buffer)) return false;
        isFull = !write(buffer);
        return !isFull;
    }

    /** Returns whether the stream accepted the whole buffer. */
    private boolean write(ByteBuf buffer) throws IOException {
        int length = buffer.readableBytes();
        if (length == 0) return true;
        if (length < copyThreshold || buffer.refCnt() > 1 || LeaseByteBuf.isUnreleasable(buffer)) return copy(buffer);
        if (buffer instanceof CompositeByteBuf composite) {
            for (ByteBuf part : composite.decompose(composite.readerIndex(), length)) {
                if (!write(part)) return false;
            }
            return true;
        }
        Lease lease = LeaseByteBuf.exclusiveLeaseOf(buffer, context);
        if (lease == null) return copy(buffer);
        long offset = MemorySegment.ofBuffer(buffer.nioBuffer()).address()
                - lease.segment().address();
        return stream.write(lease, offset, length) == length;
    }

    private boolean copy(ByteBuf buffer) throws IOException {
        int length = buffer.readableBytes();
        if (buffer.nioBufferCount() != 1) return stream.write(buffer.nioBuffers()) == length;
        return stream.write(buffer.internalNioBuffer(buffer.readerIndex(), length)) == length;
    }

    /** Returns the number of bytes written. */
    long writeFile(FileRegion region, ChannelOutboundBuffer queue) throws IOException {
        long moved = 0;
        stream.cork();
        try {
            if (region.transferred() < region.count()) moved = region.transferTo(fileTarget, region.transferred());
        } finally {
            stream.uncork();
        }
        if (moved > 0) queue.progress(moved);
        if (region.transferred() >= region.count()) queue.remove();
        return moved;
    }

    private final class FileTarget implements WritableByteChannel {
        @Override
        public int write(ByteBuffer source) throws IOException {
            int written = stream.write(source);
            isFull = source.hasRemaining();
            return written;
        }

        @Override
        public boolean isOpen() {
            return stream.isOpen();
        }

        @Override
        public void close() {
            throw new UnsupportedOperationException("A file region does not close its channel.");
        }
    }
}

package io.verbena.spark;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.network.buffer.ManagedBuffer;

/** A fetched block, read in place from its chunks. The last release returns the chunks to the pool. */
final class FetchedBlockBuffer extends ManagedBuffer {
    private final List<FetchedChunk> chunks;
    private final long size;
    private final AtomicInteger references = new AtomicInteger(1);

    /** Takes ownership of the chunks. The caller holds the first reference. */
    FetchedBlockBuffer(List<FetchedChunk> chunks) {
        this.chunks = List.copyOf(chunks);
        this.size = chunks.stream().mapToLong(FetchedChunk::size).sum();
    }

    @Override
    public long size() {
        return size;
    }

    @Override
    public ManagedBuffer retain() {
        references.incrementAndGet();
        return this;
    }

    @Override
    public ManagedBuffer release() {
        if (references.decrementAndGet() == 0) chunks.forEach(FetchedChunk::close);
        return this;
    }

    @Override
    public InputStream createInputStream() {
        return new ChunkInputStream();
    }

    /** Copies the block. Spark's shuffle reader never calls this, because it reads the stream. */
    @Override
    public ByteBuffer nioByteBuffer() throws IOException {
        if (size > Integer.MAX_VALUE) throw new IOException("A block of " + size + " bytes can only be streamed.");
        return ByteBuffer.wrap(new ChunkInputStream().readNBytes((int) size));
    }

    @Override
    public Object convertToNetty() throws IOException {
        return Unpooled.wrappedBuffer(nioByteBuffer());
    }

    @Override
    public Object convertToNettyForSsl() throws IOException {
        return convertToNetty();
    }

    private final class ChunkInputStream extends InputStream {
        private final Iterator<FetchedChunk> rest = chunks.iterator();
        private MemorySegment current = MemorySegment.NULL;
        private long position;
        private long remaining = size;

        /** Moves to the chunk that holds the next byte. Returns false at the end of the block. */
        private boolean advance() throws IOException {
            if (remaining == 0) return false;
            if (references.get() <= 0) throw new IOException("This block has been released, as when its task ends.");
            while (position == current.byteSize()) {
                current = rest.next().bytes();
                position = 0;
            }
            return true;
        }

        @Override
        public int read() throws IOException {
            if (!advance()) return -1;
            remaining--;
            return Byte.toUnsignedInt(current.get(JAVA_BYTE, position++));
        }

        @Override
        public int read(byte[] target, int offset, int length) throws IOException {
            Objects.checkFromIndexSize(offset, length, target.length);
            int done = 0;
            while (done < length && advance()) {
                int run = (int) Math.min(length - done, current.byteSize() - position);
                MemorySegment.copy(current, JAVA_BYTE, position, target, offset + done, run);
                position += run;
                remaining -= run;
                done += run;
            }
            return done == 0 && length > 0 ? -1 : done;
        }

        @Override
        public int available() {
            return (int) Math.min(remaining, Integer.MAX_VALUE);
        }
    }
}

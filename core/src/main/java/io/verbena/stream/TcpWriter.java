package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.PowersOfTwo;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Writes a stream to TCP, framed or plain. Small pieces are gathered, and large ones go straight from their source.
 * What the system does not take of a frame is kept, so that the marker can always follow: in a block of the pool if the
 * frame is large, and otherwise on the heap.
 */
final class TcpWriter {
    private static final int GATHER_BYTES = 4096;
    private static final int MAX_FRAME_BYTES = 256 << 10;

    /** The largest frame that needs no block. It bounds the heap that a stalled stream takes. */
    private static final int SMALL_FRAME_BYTES = 16 << 10;

    /** A block holds a frame, the bytes gathered before it, and the empty frames that may follow. */
    private static final int BLOCK_BYTES = MAX_FRAME_BYTES + 2 * GATHER_BYTES;

    private final boolean isFramed;
    private final BlockPool staging;
    private final ByteBuffer[] gather = new ByteBuffer[2];
    private ByteBuffer pending = ByteBuffer.allocate(0);

    /** The block that backs {@link #pending}, or null if that buffer is on the heap. */
    private @Nullable Block pooledBlock;

    private boolean isPoolRefused;

    /** Whether the kernel's buffer was full at the last write. */
    private boolean isBlocked;

    TcpWriter(boolean isFramed, BlockPool staging) {
        this.staging = staging;
        this.isFramed = isFramed;
    }

    boolean isBlocked() {
        return isBlocked;
    }

    int append(Sockets.Channel tcp, ByteBuffer source) throws IOException {
        int begin = source.position();
        while (source.hasRemaining() && (!isBlocked || flush(tcp))) {
            Block spare = source.remaining() > SMALL_FRAME_BYTES ? tryLease() : null;
            int length = Math.min(source.remaining(), spare == null ? SMALL_FRAME_BYTES : MAX_FRAME_BYTES);
            int limit = source.limit();
            source.limit(source.position() + length);
            try {
                if (isFramed) makeRoom(TcpFraming.HEADER_BYTES).putInt(TcpFraming.header(TcpFraming.DATA, length));
                if (pending.position() + length > GATHER_BYTES) writeWith(tcp, source);
                if (spare != null && source.hasRemaining()) {
                    pending = spare.segment().asByteBuffer().put(pending.flip());
                    pooledBlock = spare.retain();
                }
                makeRoom(source.remaining()).put(source);
            } finally {
                source.limit(limit);
                if (spare != null) spare.release();
            }
        }
        return source.position() - begin;
    }

    /**
     * A stalled stream holds its block for as long as its reader likes, so all such streams get only a quarter of the
     * share.
     */
    private @Nullable Block tryLease() {
        if (isPoolRefused || staging.leasedBytes() + BLOCK_BYTES > staging.capacity() / 4) return null;
        try {
            return staging.tryLease(BLOCK_BYTES);
        } catch (RdmaException _) {
            isPoolRefused = true; // The system gives no such memory, which may be why the stream is on TCP.
            return null;
        }
    }

    private void writeWith(Sockets.Channel tcp, ByteBuffer source) throws IOException {
        gather[0] = pending.flip();
        gather[1] = source;
        try {
            isBlocked = !tcp.tryWrite(gather);
        } finally {
            gather[1] = pending.compact();
        }
    }

    private ByteBuffer makeRoom(int bytes) {
        if (pending.remaining() < bytes)
            pending = ByteBuffer.allocate(PowersOfTwo.atLeast(pending.position() + bytes))
                    .put(pending.flip());
        return pending;
    }

    void appendEmptyFrame(int kind) {
        if (isFramed) makeRoom(TcpFraming.HEADER_BYTES).putInt(TcpFraming.header(kind, 0));
    }

    /** Returns whether the kernel has taken all pending bytes. */
    boolean flush(Sockets.Channel tcp) throws IOException {
        if (pending.position() == 0) return true;
        try {
            isBlocked = !tcp.tryWrite(pending.flip());
        } finally {
            pending.compact();
        }
        if (!isBlocked) release();
        return !isBlocked;
    }

    /** Gives the block back, with whatever is unsent in it. */
    void release() {
        if (pooledBlock == null) return;
        pending = ByteBuffer.allocate(0);
        pooledBlock.release();
        pooledBlock = null;
    }

    /** Frees the heap buffer if a stall has enlarged it. */
    void shrink() {
        if (pending.position() == 0 && pending.capacity() > GATHER_BYTES) pending = ByteBuffer.allocate(0);
    }
}

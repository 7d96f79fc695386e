package io.verbena.transport;

import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * A registered buffer, which every device of its context can send from and receive into. Any thread may close it, and its
 * memory stays valid until then, even if its endpoint and its context have closed.
 *
 * <p>A send holds on to the memory by itself, so a lease may be closed as soon as it has been sent. Do not change its
 * bytes before the send has ended.
 */
public final class Lease implements AutoCloseable {
    private final ContextState contextState;
    private final Block block;
    private final long offset;
    private final long size;
    private boolean isClosed;

    /** Takes over one share of the block. */
    Lease(ContextState contextState, Block block, long offset, long size) {
        this.contextState = contextState;
        this.block = block;
        this.offset = offset;
        this.size = size;
    }

    public long size() {
        return size;
    }

    /** The bytes. After {@link #close} they may be another lease's, so drop the segment with the lease. */
    public MemorySegment segment() {
        return block(contextState).segment().asSlice(offset, size);
    }

    /** A lease of its own on a part of the same memory, which goes back to the pool when both have been closed. */
    public synchronized Lease slice(long start, long length) {
        Objects.checkFromIndexSize(start, length, size);
        return new Lease(contextState, block(contextState).retain(), offset + start, length);
    }

    @SuppressWarnings("ReferenceEquality")
    private Block block(ContextState userContext) {
        if (isClosed) throw new IllegalStateException("This lease has been closed.");
        if (userContext != contextState) {
            throw new IllegalArgumentException("This lease is of another context. Pass its segment(), to be copied.");
        }
        return block;
    }

    /** Closing twice does nothing. */
    @Override
    public synchronized void close() {
        if (isClosed) return;
        isClosed = true;
        block.release();
    }

    @Override
    public String toString() {
        return "lease of " + size + " bytes";
    }
}

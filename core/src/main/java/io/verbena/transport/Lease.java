package io.verbena.transport;

import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * A buffer that is registered with its context's devices, so they can send from it and receive into it without a copy.
 * Any thread may close a lease. Its memory stays valid until then, even if its endpoint and context have closed.
 *
 * <p>A send keeps its own reference to the memory, so a lease may be closed as soon as it has been passed to a send. Do
 * not change the bytes before the send has ended.
 */
public final class Lease implements AutoCloseable {
    private final ContextState contextState;
    private final Block block;
    private final long offset;
    private final long size;
    private boolean isClosed;

    /** Takes over one reference to the block. */
    Lease(ContextState contextState, Block block, long offset, long size) {
        this.contextState = contextState;
        this.block = block;
        this.offset = offset;
        this.size = size;
    }

    public long size() {
        return size;
    }

    /** Returns the buffer's memory. Do not use the segment after {@link #close}: another lease may own the bytes. */
    public MemorySegment segment() {
        return block(contextState).segment().asSlice(offset, size);
    }

    /**
     * Returns a separate lease on a part of this memory. The memory returns to the pool when both leases are closed.
     */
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

    /** Releases this lease's reference to the memory. Closing twice does nothing. */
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

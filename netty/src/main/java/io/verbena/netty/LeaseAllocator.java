package io.verbena.netty;

import io.netty.buffer.AbstractByteBufAllocator;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledHeapByteBuf;
import io.verbena.base.RdmaException;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import org.jspecify.annotations.Nullable;

/**
 * Allocates direct buffers from a context's pool. The context's channels send these buffers without a copy, and use
 * this allocator by default. While the pool is full, and above 16 MiB, it allocates ordinary direct buffers. A new
 * buffer holds only zeros.
 */
public final class LeaseAllocator extends AbstractByteBufAllocator {
    private static final int MAX_LEASE_BYTES = 16 << 20;

    final Context context;

    public LeaseAllocator(Context context) {
        super(true);
        this.context = context;
    }

    @Nullable
    Lease tryLease(int bytes) {
        try {
            return bytes > MAX_LEASE_BYTES ? null : context.tryLease(bytes);
        } catch (RdmaException | IllegalStateException _) {
            return null; // The pool is too small for the request, cannot grow, or has closed.
        }
    }

    /** Returns a buffer that owns the lease, with all of the lease's bytes readable. */
    ByteBuf wrap(Lease lease) {
        return toLeakAwareBuffer(new LeaseByteBuf(this, lease, Integer.MAX_VALUE));
    }

    @Override
    protected ByteBuf newDirectBuffer(int initialCapacity, int maxCapacity) {
        Lease lease = tryLease(initialCapacity);
        return toLeakAwareBuffer(
                lease == null
                        ? new LeaseByteBuf(this, initialCapacity, maxCapacity)
                        : new LeaseByteBuf(this, lease, maxCapacity).clear());
    }

    @Override
    protected ByteBuf newHeapBuffer(int initialCapacity, int maxCapacity) {
        return new UnpooledHeapByteBuf(this, initialCapacity, maxCapacity);
    }

    @Override
    public boolean isDirectBufferPooled() {
        return true;
    }
}

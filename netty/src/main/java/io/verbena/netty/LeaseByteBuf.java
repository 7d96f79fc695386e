package io.verbena.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledDirectByteBuf;
import io.netty.util.internal.CleanableDirectBuffer;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A Netty buffer backed by a lease, or by ordinary direct memory if the pool had no lease to give. */
final class LeaseByteBuf extends UnpooledDirectByteBuf {
    private static final Class<?> UNRELEASABLE =
            Unpooled.unreleasableBuffer(Unpooled.buffer(1)).getClass();

    /** Must have no initializer, because in some versions of Netty the superclass's constructor sets this field. */
    private @Nullable Lease lease;

    LeaseByteBuf(LeaseAllocator allocator, int initialCapacity, int maxCapacity) {
        super(allocator, initialCapacity, maxCapacity);
        zeroFrom(0);
    }

    /** Takes ownership of the lease, and makes all of its bytes readable. */
    LeaseByteBuf(LeaseAllocator allocator, Lease lease, int maxCapacity) {
        super(allocator, lease.segment().asByteBuffer(), maxCapacity);
        this.lease = lease;
    }

    /**
     * Returns the lease behind a buffer or a view of a buffer. Returns null unless the lease belongs to this context
     * and the caller holds the only reference to the buffer.
     */
    static @Nullable Lease exclusiveLeaseOf(ByteBuf buffer, Context context) {
        ByteBuf root = buffer;
        for (; root.unwrap() != null; root = root.unwrap()) {
            if (isUnreleasable(root)) return null;
        }
        return root instanceof LeaseByteBuf own
                        && own.refCnt() == 1
                        && own.allocator().context.equals(context)
                ? own.lease
                : null;
    }

    /** The owner of an unreleasable buffer keeps using it without holding a counted reference. */
    static boolean isUnreleasable(ByteBuf buffer) {
        return UNRELEASABLE.isInstance(buffer);
    }

    private LeaseAllocator allocator() {
        return (LeaseAllocator) alloc();
    }

    @Override
    protected CleanableDirectBuffer allocateDirectBuffer(int capacity) {
        Lease next = allocator().tryLease(capacity);
        CleanableDirectBuffer memory = next == null
                ? super.allocateDirectBuffer(capacity)
                : new LeasedMemory(next.segment().asByteBuffer());
        lease = next;
        return memory;
    }

    @Override
    public ByteBuf capacity(int newCapacity) {
        Lease old = lease;
        int oldCapacity = capacity();
        super.capacity(newCapacity);
        zeroFrom(oldCapacity);
        if (old != null && !old.equals(lease)) old.close();
        return this;
    }

    /** The pool zeroes a lease, but Netty's own memory may come from malloc, and hold what another channel has read. */
    private void zeroFrom(int index) {
        if (lease == null && index < capacity())
            MemorySegment.ofBuffer(nioBuffer(index, capacity() - index)).fill((byte) 0);
    }

    @Override
    protected void deallocate() {
        super.deallocate();
        if (lease != null) lease.close();
    }

    /** Needs no cleaning, because {@link LeaseByteBuf} closes the lease itself. */
    private record LeasedMemory(ByteBuffer buffer) implements CleanableDirectBuffer {
        @Override
        public void clean() {}
    }
}

package io.verbena.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledDirectByteBuf;
import io.netty.util.internal.CleanableDirectBuffer;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A Netty buffer whose memory is a lease, unless the pool had none to give. */
final class LeaseBuffer extends UnpooledDirectByteBuf {
    /** It has no initializer, because the superclass's constructor allocates. */
    private @Nullable Lease lease;

    LeaseBuffer(LeaseAllocator allocator, int initialCapacity, int maxCapacity) {
        super(allocator, initialCapacity, maxCapacity);
    }

    LeaseBuffer(LeaseAllocator allocator, Lease received) {
        super(allocator, received.segment().asByteBuffer(), Integer.MAX_VALUE);
        this.lease = received;
    }

    /** The lease behind a buffer or a view of one, if it is of this context and nobody else has a reference to it. */
    static @Nullable Lease soleLeaseOf(ByteBuf buffer, Context context) {
        ByteBuf root = buffer;
        while (root.unwrap() != null) root = root.unwrap();
        return root instanceof LeaseBuffer own
                        && own.refCnt() == 1
                        && own.allocator().context.equals(context)
                ? own.lease
                : null;
    }

    private LeaseAllocator allocator() {
        return (LeaseAllocator) alloc();
    }

    @Override
    protected CleanableDirectBuffer allocateDirectBuffer(int capacity) {
        Lease next = allocator().tryLease(capacity);
        CleanableDirectBuffer memory = next == null
                ? super.allocateDirectBuffer(capacity)
                : new View(next.segment().asByteBuffer());
        lease = next;
        return memory;
    }

    @Override
    public ByteBuf capacity(int newCapacity) {
        Lease old = lease;
        super.capacity(newCapacity);
        if (old != null && !old.equals(lease)) old.close();
        return this;
    }

    @Override
    protected void deallocate() {
        super.deallocate();
        if (lease != null) lease.close();
    }

    /** Its buffer closes the lease, as it does one that it has received. */
    private record View(ByteBuffer buffer) implements CleanableDirectBuffer {
        @Override
        public void clean() {}
    }
}

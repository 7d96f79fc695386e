package io.verbena.spark;

import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Fetched bytes: in the pool if there is a lease, and else on the heap. */
record Chunk(MemorySegment bytes, @Nullable Lease lease) implements AutoCloseable {
    /** Takes the lease over. */
    static Chunk of(Lease lease) {
        return new Chunk(lease.segment(), lease);
    }

    static Chunk of(byte[] bytes) {
        return new Chunk(MemorySegment.ofArray(bytes), null);
    }

    long size() {
        return bytes.byteSize();
    }

    /** A chunk of its own on a part of the same memory. */
    Chunk slice(long offset, long length) {
        return lease != null ? of(lease.slice(offset, length)) : new Chunk(bytes.asSlice(offset, length), null);
    }

    @Override
    public void close() {
        if (lease != null) lease.close();
    }
}

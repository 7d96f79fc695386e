package io.verbena.spark;

import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Bytes fetched from another executor. They are in the pool if {@code lease} is set, and on the heap otherwise. */
record FetchedChunk(MemorySegment bytes, @Nullable Lease lease) implements AutoCloseable {
    /** Takes ownership of the lease. */
    static FetchedChunk of(Lease lease) {
        return new FetchedChunk(lease.segment(), lease);
    }

    static FetchedChunk of(byte[] bytes) {
        return new FetchedChunk(MemorySegment.ofArray(bytes), null);
    }

    long size() {
        return bytes.byteSize();
    }

    /** Returns a view of part of this chunk. The view must be closed separately. */
    FetchedChunk slice(long offset, long length) {
        return lease != null ? of(lease.slice(offset, length)) : new FetchedChunk(bytes.asSlice(offset, length), null);
    }

    @Override
    public void close() {
        if (lease != null) lease.close();
    }
}

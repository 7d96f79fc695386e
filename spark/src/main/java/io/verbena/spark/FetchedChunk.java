package io.verbena.spark;

import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Fetched bytes: in the pool if there is a lease, and else on the heap. */
record FetchedChunk(MemorySegment bytes, @Nullable Lease lease) implements AutoCloseable {
    /** Takes the lease over. */
    static FetchedChunk of(Lease lease) {
        return new FetchedChunk(lease.segment(), lease);
    }

    static FetchedChunk of(byte[] bytes) {
        return new FetchedChunk(MemorySegment.ofArray(bytes), null);
    }

    long size() {
        return bytes.byteSize();
    }

    /** A chunk of its own on a part of the same memory. */
    FetchedChunk slice(long offset, long length) {
        return lease != null ? of(lease.slice(offset, length)) : new FetchedChunk(bytes.asSlice(offset, length), null);
    }

    @Override
    public void close() {
        if (lease != null) lease.close();
    }
}

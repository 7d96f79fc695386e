package io.verbena.multirail;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.transport.Lease;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A send or a receive, from its acceptance until its result. The object is reused. */
final class Transfer {
    long id;
    long size;

    /** For a receive, the message's size. For a send, how much of the message the peer's buffer would hold. */
    long messageSize;

    /** For a send, the sequence number after its last chunk. */
    long end;

    /** For a send, whether a send queue may hold a copy of a chunk that the peer has acknowledged. */
    boolean needsFence;

    /** For a receive, the regions through which the peer can write it, by device index. */
    final @Nullable Region[] keys = new Region[MultirailProtocol.KEYS_PER_BUFFER];

    final int[] remoteKeys = new int[MultirailProtocol.KEYS_PER_BUFFER];

    /** For a receive, the first {@link #windowCount} of these are its memory windows. */
    final @Nullable BoundWindow[] windows = new BoundWindow[MultirailProtocol.MAX_WINDOWS_PER_BUFFER];

    int windowCount;

    private @Nullable Block block;
    private long offset;

    /** A ring of transfers, which are allocated on first use. */
    static final class Ring {
        private final @Nullable Transfer[] entries;

        Ring(int depth) {
            entries = new Transfer[PowersOfTwo.atLeast(depth)];
        }

        Transfer at(long number) {
            int index = (int) number & (entries.length - 1);
            Transfer entry = entries[index];
            if (entry != null) return entry;
            entry = new Transfer();
            entries[index] = entry;
            return entry;
        }

        /** Releases one entry's lease. The later entries, up to {@code end}, move down by one. */
        void remove(long number, long end) {
            Transfer removed = at(number);
            removed.release();
            for (long each = number; each < end - 1; each++) entries[(int) each & (entries.length - 1)] = at(each + 1);
            entries[(int) (end - 1) & (entries.length - 1)] = removed;
        }
    }

    void take(long userId, Lease lease, long start, long length, ContextState contextState) {
        block = InternalAccess.block(lease, contextState).retain();
        id = userId;
        offset = InternalAccess.offset(lease) + start;
        size = length;
        messageSize = 0;
        needsFence = false;
    }

    Block block() {
        return Objects.requireNonNull(block);
    }

    Region region(Adapter adapter) {
        return block().region(adapter);
    }

    /** Returns where the transfer's bytes begin in its {@link #region}. */
    long regionOffset() {
        return block().offset() + offset;
    }

    long address() {
        return block().segment().address() + offset;
    }

    void copyIn(MemorySegment source, long from, long position, int bytes) {
        MemorySegment.copy(source, from, block().segment(), offset + position, bytes);
    }

    BoundWindow window(int index) {
        return Objects.requireNonNull(windows[index]);
    }

    void closeRegions() {
        for (int deviceIndex = 0; deviceIndex < keys.length; deviceIndex++) {
            Region key = keys[deviceIndex];
            if (key != null) key.close();
            keys[deviceIndex] = null;
        }
    }

    void release() {
        block().release();
        block = null;
    }
}

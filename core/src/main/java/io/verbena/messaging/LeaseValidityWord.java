package io.verbena.messaging;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.verbs.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * A word in the sender's memory that tells a receiver whether the lease that it has read still held the message. A
 * blocking send may time out while its lease is being read. The sender then clears the word before its caller can
 * refill the lease, and the receiver reads the word after the message's last bytes.
 */
final class LeaseValidityWord {
    static final int BYTES = Long.BYTES;

    private static final long INTACT = 1;

    private LeaseValidityWord() {}

    /** Allocates a word, and writes its address and key into an END record. Returns null while the pool has no room. */
    static @Nullable Block create(BlockPool pool, Adapter adapter, MemorySegment frame, int body) {
        Block word = pool.tryLease(BYTES);
        if (word == null) return null;
        word.segment().set(RecordFormat.WORD, 0, INTACT);
        RemoteRegion remote = word.remote(adapter);
        frame.set(RecordFormat.WORD, body, remote.address() + word.offset());
        frame.set(RecordFormat.WORD, body + (long) Long.BYTES, Integer.toUnsignedLong(remote.key()));
        return word;
    }

    static void clear(Block word) {
        word.segment().set(RecordFormat.WORD, 0, 0);
        VarHandle.fullFence();
    }

    /** Checks the copy of the word that the receiver has read. */
    static boolean isIntact(Block copy) {
        return copy.segment().get(RecordFormat.WORD, 0) == INTACT;
    }
}

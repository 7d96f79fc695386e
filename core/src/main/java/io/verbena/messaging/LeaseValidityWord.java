package io.verbena.messaging;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.verbs.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * A word that tells a receiver whether the lease that it has read was still the message's. A blocking send may end by a
 * timeout while its lease is being read. The sender then clears the word before its caller can refill the lease, and the
 * receiver reads the word after the last of the message's bytes.
 */
final class LeaseValidityWord {
    static final int BYTES = Long.BYTES;

    private static final long INTACT = 1;

    private LeaseValidityWord() {}

    /** Makes a guard, and writes the body of the record that names it. Returns null while the pool has no room. */
    static @Nullable Block create(BlockPool pool, Adapter adapter, MemorySegment frame, int body) {
        Block word = pool.tryLease(BYTES);
        if (word == null) return null;
        word.segment().set(Records.WORD, 0, INTACT);
        RemoteRegion remote = word.remote(adapter);
        frame.set(Records.WORD, body, remote.address() + word.offset());
        frame.set(Records.WORD, body + (long) Long.BYTES, Integer.toUnsignedLong(remote.key()));
        return word;
    }

    static void clear(Block word) {
        word.segment().set(Records.WORD, 0, 0);
        VarHandle.fullFence();
    }

    /** For the receiver's copy of the word. */
    static boolean isIntact(Block copy) {
        return copy.segment().get(Records.WORD, 0) == INTACT;
    }
}

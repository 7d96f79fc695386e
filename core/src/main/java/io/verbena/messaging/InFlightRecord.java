package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Block;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.Region;
import org.jspecify.annotations.Nullable;

/** What a sender keeps until the peer has consumed a record. Eager records need none. Instances are pooled. */
final class InFlightRecord {
    /** How many records the flow had written, including this one. */
    long count;

    boolean endsMessage;
    /** The number of the message that an END record ends. */
    long number;
    /** Holds a chunk's bytes, or an END record's {@link LeaseValidityWord}. */
    @Nullable
    Block block;
    /** The registration of a chunk that has a key of its own. */
    @Nullable
    Region slice;
    /** Takes the place of the slice on a NIC. */
    @Nullable
    MemoryWindow window;

    /** How many bytes were copied into the block, or 0 if the block is a lease's. */
    int stagedBytes;
    /** Why a CANCEL record's message has failed. */
    @Nullable
    RdmaException failure;
}

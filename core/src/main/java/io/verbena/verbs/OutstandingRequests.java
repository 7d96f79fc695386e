package io.verbena.verbs;

import io.verbena.base.Opcode;
import io.verbena.internal.util.FieldHandles;
import io.verbena.internal.util.PowersOfTwo;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicIntegerArray;

/**
 * The requests that one queue has accepted and whose completions have not been polled. A device sees a tag in place of
 * the user's id. The tag leads back here, so on every device a failed completion knows its opcode, a full queue is
 * known before posting, and a completion from before a reset is recognised. One thread posts while another retires.
 */
abstract sealed class OutstandingRequests {
    static final int SLOT_BITS = 24;
    private static final int SLOT_MASK = (1 << SLOT_BITS) - 1;

    /** The high bits of each of this ledger's tags. */
    final long queueId;

    final int depth;
    /** Two words for each slot: the id, and what {@link Completion#packOpcodeAndLength} gave. */
    private final long[] entries;

    private OutstandingRequests(long queueId, int depth, int slots) {
        this.queueId = queueId;
        this.depth = depth;
        this.entries = new long[2 * slots];
    }

    abstract int room();

    abstract boolean hasRoom(int requests);

    /** Enters a request, for which there is room, and returns its tag. */
    abstract long record(long id, Opcode opcode, long length);

    /** Takes back the newest request, which the device has refused. */
    abstract void cancel(long tag);

    /** Tells {@code completion} which request it is about, and frees that request's place. */
    abstract void retire(long tag, Completion completion);

    final long store(int slot, int label, long id, Opcode opcode, long length) {
        entries[2 * slot] = id;
        entries[2 * slot + 1] = Completion.packOpcodeAndLength(opcode, length);
        return queueId << SLOT_BITS | (label & SLOT_MASK);
    }

    final void load(int slot, Completion completion) {
        completion.setRequest(entries[2 * slot], entries[2 * slot + 1]);
    }

    /** A queue that completes in order, so that one completion also retires the unsignalled requests before it. */
    static final class Ordered extends OutstandingRequests {
        private static final VarHandle RETIRED = FieldHandles.handle(MethodHandles.lookup(), "retired", int.class);

        private final int mask;
        private int posted;

        @SuppressWarnings("unused") // Through RETIRED.
        private int retired;

        Ordered(long queueId, int depth) {
            int slots = PowersOfTwo.atLeast(depth);
            super(queueId, depth, slots);
            mask = slots - 1;
        }

        @Override
        int room() {
            return depth - ((posted - (int) RETIRED.getAcquire(this)) & SLOT_MASK);
        }

        @Override
        boolean hasRoom(int requests) {
            return room() >= requests;
        }

        @Override
        long record(long id, Opcode opcode, long length) {
            int sequence = posted++;
            return store(sequence & mask, sequence, id, opcode, length);
        }

        @Override
        void cancel(long tag) {
            posted--;
        }

        @Override
        void retire(long tag, Completion completion) {
            load((int) tag & mask, completion);
            RETIRED.setRelease(this, (int) tag + 1);
        }
    }

    /** A shared receive queue, whose requests complete in any order and on any thread. */
    static final class Unordered extends OutstandingRequests {
        private final AtomicIntegerArray taken;
        private int cursor;

        Unordered(long queueId, int depth) {
            super(queueId, depth, depth);
            taken = new AtomicIntegerArray(depth);
        }

        @Override
        int room() {
            return countFree(depth);
        }

        @Override
        boolean hasRoom(int requests) {
            return countFree(requests) == requests;
        }

        /** Places come free in about the order they were taken, so the search from the cursor is short. */
        private int countFree(int enough) {
            int free = 0;
            for (int seen = 0, slot = cursor; seen < depth && free < enough; seen++, slot = next(slot)) {
                if (taken.getAcquire(slot) == 0) free++;
            }
            return free;
        }

        @Override
        long record(long id, Opcode opcode, long length) {
            int slot = cursor;
            for (int seen = 0; seen < depth && taken.getAcquire(slot) != 0; seen++) slot = next(slot);
            taken.setPlain(slot, 1);
            cursor = next(slot);
            return store(slot, slot, id, opcode, length);
        }

        @Override
        void retire(long tag, Completion completion) {
            int slot = (int) tag & SLOT_MASK;
            load(slot, completion);
            taken.setRelease(slot, 0);
        }

        @Override
        void cancel(long tag) {
            taken.setRelease((int) tag & SLOT_MASK, 0);
        }

        private int next(int slot) {
            return slot + 1 == depth ? 0 : slot + 1;
        }
    }
}

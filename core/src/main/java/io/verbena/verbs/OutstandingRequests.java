package io.verbena.verbs;

import io.verbena.base.Opcode;
import io.verbena.internal.util.FieldHandles;
import io.verbena.internal.util.PowersOfTwo;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicIntegerArray;

/**
 * The requests that one work queue has accepted and whose completions have not been polled. One thread may post while
 * another retires requests.
 *
 * <p>The device gets a tag instead of the user's id, and the tag identifies a slot here. So on every device a failed
 * completion has an opcode, a full queue is detected before posting, and a completion from before a reset is
 * recognised.
 */
abstract sealed class OutstandingRequests {
    static final int SLOT_BITS = 24;
    private static final int SLOT_MASK = (1 << SLOT_BITS) - 1;

    /** The high bits of each tag that this object issues. */
    final long queueId;

    final int depth;
    /** Two words for each slot: the user's id, and the result of {@link Completion#packOpcodeAndLength}. */
    private final long[] entries;

    private OutstandingRequests(long queueId, int depth, int slots) {
        this.queueId = queueId;
        this.depth = depth;
        this.entries = new long[2 * slots];
    }

    abstract int room();

    /** Returns whether a completion has been polled. A shared receive queue keeps no such record, and says false. */
    boolean hasRetired() {
        return false;
    }

    abstract boolean hasRoom(int requests);

    /** Records a request and returns its tag. The caller has checked that there is room. */
    abstract long record(long id, Opcode opcode, long length);

    /** Removes the newest request, after the device has rejected it. */
    abstract void cancel(long tag);

    /** Copies the request's id, opcode and length into {@code completion}, and frees the request's slot. */
    abstract void retire(long tag, Completion completion);

    final long store(int slot, int label, long id, Opcode opcode, long length) {
        entries[2 * slot] = id;
        entries[2 * slot + 1] = Completion.packOpcodeAndLength(opcode, length);
        return queueId << SLOT_BITS | (label & SLOT_MASK);
    }

    final void load(int slot, Completion completion) {
        completion.setRequest(entries[2 * slot], entries[2 * slot + 1]);
    }

    /** For a queue that completes in order, where a completion also retires the unsignalled requests before it. */
    static final class Ordered extends OutstandingRequests {
        private static final VarHandle RETIRED = FieldHandles.handle(MethodHandles.lookup(), "retired", int.class);

        private final int mask;
        private int posted;

        @SuppressWarnings("unused") // Accessed through RETIRED.
        private int retired;

        Ordered(long queueId, int depth) {
            int slots = PowersOfTwo.atLeast(depth);
            super(queueId, depth, slots);
            mask = slots - 1;
        }

        @Override
        boolean hasRetired() {
            return (int) RETIRED.getAcquire(this) != 0;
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

    /** For a shared receive queue, whose requests complete in any order and on any thread. */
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

        /** Slots are freed in about the order in which they were taken, so the search from the cursor is short. */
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

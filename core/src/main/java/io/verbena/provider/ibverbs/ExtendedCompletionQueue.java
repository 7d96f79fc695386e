package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.ibverbs.StructLayouts.ExtendedCq;
import io.verbena.provider.ibverbs.StructLayouts.ExtendedCqInit;
import io.verbena.provider.ibverbs.StructLayouts.Wc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Polls an {@code ibv_cq_ex}. Only this interface has hardware timestamps, but each field costs a downcall. */
final class ExtendedCompletionQueue {
    /** The {@code wc_flags} for length, immediate, queue pair, source queue pair, source LID and service level. */
    static final long STANDARD_FIELDS = 0x3F;

    static final long TIMESTAMP_FIELD = 1 << 7;

    final long pointer;

    private final MemorySegment pollAttributes = Arena.ofAuto().allocate(JAVA_LONG);
    /** The struct's function pointers, indexed by {@link #slotOf}. */
    private final MemorySegment[] functions = new MemorySegment[slotOf(ExtendedCq.READ_TIMESTAMP) + 1];

    private final boolean timed;

    private ExtendedCompletionQueue(long pointer, boolean timed) {
        this.pointer = pointer;
        this.timed = timed;
        for (int i = 0; i < functions.length; i++)
            functions[i] = LibIbverbs.functionAt(pointer + ExtendedCq.START_POLL + 8L * i);
    }

    static ExtendedCompletionQueue create(IbverbsDevice device, int capacity, long channel, boolean timed) {
        MemorySegment create = device.extension(StructLayouts.ExtendedContext.CREATE_CQ)
                .orElseThrow(() -> new SystemCallException("ibv_create_cq_ex", Errno.EOPNOTSUPP));
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment init = arena.allocate(ExtendedCqInit.SIZE, 8);
            init.set(JAVA_INT, ExtendedCqInit.CAPACITY, capacity);
            init.set(JAVA_LONG, ExtendedCqInit.CHANNEL, channel);
            init.set(JAVA_LONG, ExtendedCqInit.FIELDS, STANDARD_FIELDS | (timed ? TIMESTAMP_FIELD : 0));
            return new ExtendedCompletionQueue(
                    LibIbverbs.created(
                            "ibv_create_cq_ex", LibIbverbs.call(create, device.context, init.address(), 0, 0, 0, 0)),
                    timed);
        }
    }

    /** Fills {@code entries} and returns a count, exactly as {@code ibv_poll_cq} would. */
    int poll(int limit, MemorySegment entries, long[] timestamps) {
        // Each completion gets its own start_poll and end_poll. On Soft-RoCE, an end_poll after an empty ibv_next_poll
        // consumes one entry too many, after which completions are lost and repeated.
        for (int count = 0; count < limit; count++) {
            int result = (int) LibIbverbs.callCritical(functions[0], pointer, pollAttributes.address(), 0);
            if (result != 0) return (result == Errno.ENOENT || count > 0) ? count : -1;
            timestamps[count] = read(entries, count * Wc.SIZE);
            call(ExtendedCq.END_POLL);
        }
        return limit;
    }

    /** Copies the current completion into {@code entries}, and returns its timestamp. */
    private long read(MemorySegment entries, long entry) {
        int status = LibIbverbs.intAt(pointer + ExtendedCq.STATUS);
        entries.set(JAVA_LONG, entry + Wc.TAG, LibIbverbs.longAt(pointer + ExtendedCq.TAG));
        entries.set(JAVA_INT, entry + Wc.STATUS, status);
        entries.set(JAVA_INT, entry + Wc.QUEUE_PAIR, (int) call(ExtendedCq.READ_QUEUE_PAIR));
        if (status != 0) {
            entries.set(JAVA_INT, entry + Wc.VENDOR_ERROR, (int) call(ExtendedCq.READ_VENDOR_ERROR));
            return 0;
        }
        entries.set(JAVA_INT, entry + Wc.OPCODE, (int) call(ExtendedCq.READ_OPCODE));
        entries.set(JAVA_INT, entry + Wc.FLAGS, (int) call(ExtendedCq.READ_FLAGS));
        entries.set(JAVA_INT, entry + Wc.LENGTH, (int) call(ExtendedCq.READ_LENGTH));
        entries.set(JAVA_INT, entry + Wc.IMMEDIATE, (int) call(ExtendedCq.READ_IMMEDIATE));
        entries.set(JAVA_INT, entry + Wc.SOURCE_QUEUE_PAIR, (int) call(ExtendedCq.READ_SOURCE_QUEUE_PAIR));
        entries.set(JAVA_CHAR, entry + Wc.SOURCE_LID, (char) call(ExtendedCq.READ_SOURCE_LID));
        entries.set(JAVA_BYTE, entry + Wc.SERVICE_LEVEL, (byte) call(ExtendedCq.READ_SERVICE_LEVEL));
        return timed ? call(ExtendedCq.READ_TIMESTAMP) : 0;
    }

    /** Returns 0 for a null function pointer, which a driver leaves for a field that it does not support. */
    private long call(long offset) {
        MemorySegment function = functions[slotOf(offset)];
        return function.address() == 0 ? 0 : LibIbverbs.callCritical(function, pointer, 0, 0);
    }

    private static int slotOf(long offset) {
        return (int) (offset - ExtendedCq.START_POLL) / Long.BYTES;
    }
}

package io.verbena.memory;

import java.lang.foreign.MemorySegment;

/**
 * A reusable operation of a shared lane, which carries all or part of a {@link RemoteCall}. It has a slot of the staging
 * buffer, for a caller's bytes that are not registered.
 */
final class CallStep {
    static final int SLOT_BYTES = 16 << 10;

    /** The id of the lane's operation. */
    final int id;

    private final MemorySegment slot;

    /** The parts of the caller's memory that this step carries, each with its offset in the slot. */
    private final RemoteRangeList callerRanges = new RemoteRangeList();

    /** The same parts as ranges of the slot, each with its global offset. */
    private final RemoteRangeList slotRanges = new RemoteRangeList();

    CallStep(int id, MemorySegment slot) {
        this.id = id;
        this.slot = slot;
    }

    /** Gives the lane the call's next step, and moves the call past that step unless the lane is full. */
    Outcome submit(RemoteCall<?> call, OperationSubmitter lane) {
        RemoteRangeList pieces = call.pieces;
        if (pieces != null && !call.isZeroCopy) return submitStaged(call, pieces, lane);
        Outcome outcome = pieces == null
                ? lane.atomicOrPost(call.operation, id, call.address, call.operand, call.expected, Signaling.SIGNALED)
                : transfer(call, pieces, lane);
        if (outcome == Outcome.DONE && pieces == null) call.oldValue = lane.oldValue();
        if (outcome != Outcome.FULL) call.markAllSent();
        return outcome;
    }

    private Outcome submitStaged(RemoteCall<?> call, RemoteRangeList pieces, OperationSubmitter lane) {
        int piece = call.piece;
        long done = call.offsetInPiece;
        while (piece < pieces.count && slotRanges.bytes < SLOT_BYTES) {
            long at = slotRanges.bytes;
            long length = Math.min(pieces.lengths[piece] - done, SLOT_BYTES - at);
            callerRanges.add(pieces.segments[piece], pieces.offsets[piece] + done, length, at);
            slotRanges.add(slot, at, length, pieces.remotes[piece] + done);
            if (call.operation == Operation.WRITE)
                MemorySegment.copy(pieces.segments[piece], pieces.offsets[piece] + done, slot, at, length);
            done += length;
            if (done < pieces.lengths[piece]) break;
            piece++;
            done = 0;
        }
        Outcome outcome = transfer(call, slotRanges, lane);
        if (outcome == Outcome.FULL) return outcome;
        call.piece = piece;
        call.offsetInPiece = done;
        return outcome;
    }

    private Outcome transfer(RemoteCall<?> call, RemoteRangeList ranges, OperationSubmitter lane) {
        long origin = GlobalAddress.of(call.server(), 0);
        if (ranges.count > 1)
            return lane.multiRequest(call.operation, id, ranges, origin, 0, Signaling.SIGNALED)
                    ? Outcome.PENDING
                    : Outcome.FULL;
        return lane.transferOrPost(
                call.operation,
                id,
                ranges.segments[0],
                ranges.offsets[0],
                ranges.lengths[0],
                origin + ranges.remotes[0],
                Signaling.SIGNALED);
    }

    /** Copies what a read has left in the slot to the caller's memory. */
    void copyOut() {
        for (int i = 0; i < callerRanges.count; i++)
            MemorySegment.copy(
                    slot,
                    callerRanges.remotes[i],
                    callerRanges.segments[i],
                    callerRanges.offsets[i],
                    callerRanges.lengths[i]);
    }

    void clear() {
        callerRanges.clear();
        slotRanges.clear();
    }
}

package io.verbena.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.soft.Atomics;
import io.verbena.soft.Sends;
import io.verbena.soft.SoftRegion;
import io.verbena.spi.Operation;
import io.verbena.spi.Rights;
import io.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Does a WRITE, READ or atomic in the peer's memory file, with the peer idle. It is only a short cut: whatever it
 * declines goes through the ring, so every error is the responder's to find and to report.
 */
final class DirectAccess {
    private final Directory.Place place = new Directory.Place();
    private final MemorySegment oldValue = Arena.ofAuto().allocate(JAVA_LONG);
    private final Sends sends;
    private final Channel channel;
    private final Link link;

    DirectAccess(Sends sends, Outbound outbound) {
        this.sends = sends;
        this.channel = outbound.channel;
        this.link = outbound.link;
    }

    /** Whether the request may go directly. The first look at a memory file asks the peer for it, and says no. */
    boolean locate(WorkRequest request) {
        Directory directory = link.directory();
        long length = request.pieces.totalBytes();
        if (directory == null || length == 0 || channel.responderState() != Channel.READY) return false;
        int right = Operation.remoteRight(request.operation);
        long domainAndRights = channel.domainAndRights();
        return (domainAndRights & right) != 0
                && directory.find(
                        request.remoteKey, domainAndRights >>> 32, request.remoteAddress, length, right, place)
                && link.imports.findOrAsk(place.memoryId) != null;
    }

    /** Does the request that was just located. Returns false if it has to go through the ring after all. */
    boolean execute(long sequence) {
        WorkRequest request = sends.get(sequence);
        Directory directory = link.directory();
        MemorySegment file = link.imports.findOrAsk(place.memoryId);
        long length = request.pieces.totalBytes();
        if (directory == null || file == null || !SoftRegion.contains(0, file.byteSize(), place.offset, length))
            return false;
        if (Operation.isWrite(request.operation)) return sends.gatherEndingInOrder(sequence, file, place.offset);
        if (request.operation == Operation.READ) {
            return sends.scatter(request, 0, file, place.offset, length) && directory.isStillPublished(place);
        }
        if (!Atomics.isAligned(place.offset) || !sends.allows(request, Rights.LOCAL_WRITE)) return false;
        oldValue.set(
                JAVA_LONG, 0, Atomics.apply(request.operation, file, place.offset, request.operand, request.expected));
        // The atomic must not run again. This fails only if the buffer has just been closed, and so cannot be read.
        sends.scatter(request, 0, oldValue, 0, Long.BYTES);
        return true;
    }
}

package io.verbena.shm;

import io.verbena.soft.Atomics;
import io.verbena.soft.Raw;
import io.verbena.soft.Sends;
import io.verbena.soft.SoftRegion;
import io.verbena.spi.Operation;
import io.verbena.spi.Rights;
import io.verbena.spi.WorkRequest;

/**
 * Does a WRITE, READ or atomic in the peer's memory file, with the peer idle. It is only a short cut: whatever it
 * declines goes through the ring, so every error is the responder's to find and to report.
 */
final class DirectAccess {
    private final Sends sends;
    private final Channel channel;
    private final Link link;
    private Imports.Import lastFile = Imports.NONE;

    DirectAccess(Sends sends, Outbound outbound) {
        this.sends = sends;
        this.channel = outbound.channel;
        this.link = outbound.link;
    }

    /**
     * Returns the address here of a range in the peer's memory, or 0 if the request may not go directly. The first look
     * at a memory file asks the peer for it, and gives 0.
     */
    long locate(int operation, long remoteAddress, int key, long length) {
        Directory directory = link.directory();
        if (directory == null || length == 0 || channel.responderState() != Channel.READY) return 0;
        int right = Operation.remoteRight(operation);
        long domainAndRights = channel.domainAndRights();
        long memoryId = directory.memoryOf(key);
        long offset = directory.offsetOf(key, memoryId, domainAndRights >>> 32, remoteAddress, length, right);
        if (offset < 0 || (domainAndRights & right) == 0) return 0;
        Imports.Import file = lastFile;
        if (file.id != memoryId) lastFile = file = link.imports.findOrAsk(memoryId);
        long address = file.addressOf(offset, length);
        return Operation.isAtomic(operation) && (length != Long.BYTES || !Atomics.isAligned(address)) ? 0 : address;
    }

    /** Does a request of one checked piece. Returns false if it has to go through the ring after all. */
    boolean execute(int operation, long local, long located, int key, long length, long operand, long expected) {
        if (Operation.isWrite(operation)) {
            Raw.copyEndingInOrder(local, located, length);
        } else if (operation == Operation.READ) {
            Raw.copy(located, local, length);
            return isStillPublished(key);
        } else {
            Raw.setLong(local, Atomics.apply(operation, Raw.all(), located, operand, expected));
        }
        return true;
    }

    /** The same for a request in the send queue. */
    boolean execute(long sequence, long located) {
        WorkRequest request = sends.get(sequence);
        long length = request.pieces.totalBytes();
        if (Operation.isWrite(request.operation)) return sends.gatherEndingInOrder(sequence, Raw.all(), located);
        if (request.operation == Operation.READ) {
            return sends.scatter(request, 0, Raw.all(), located, length) && isStillPublished(request.remoteKey);
        }
        SoftRegion result = sends.onlyRegionOf(request, Rights.LOCAL_WRITE);
        return result != null
                && execute(
                        request.operation,
                        request.pieces.address(0),
                        located,
                        0,
                        length,
                        request.operand,
                        request.expected);
    }

    /** After a READ: the peer may reuse its memory once it has revoked the key, or failed or closed its queue pair. */
    private boolean isStillPublished(int key) {
        Directory directory = link.directory();
        return directory != null
                && directory.isStillPublished(key)
                && channel.responderState() == Channel.READY
                && (channel.domainAndRights() & Rights.REMOTE_READ) != 0;
    }
}

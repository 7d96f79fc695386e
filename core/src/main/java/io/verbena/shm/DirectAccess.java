package io.verbena.shm;

import io.verbena.soft.Atomics;
import io.verbena.soft.Copies;
import io.verbena.soft.Raw;
import io.verbena.soft.Sends;
import io.verbena.soft.SoftRegion;
import io.verbena.spi.Operation;
import io.verbena.spi.Rights;
import io.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;

/**
 * Does a WRITE, READ or atomic in the peer's memory file, with the peer idle. It is only a short cut: whatever it
 * declines goes through the ring, so every error is the responder's to find and to report.
 */
final class DirectAccess {
    /** About the most that one turn copies, so that the worker's other queue pairs and its peers wait only that long. */
    static final long STEP_BYTES = 8 << 20;

    private final Sends sends;
    private final Channel channel;
    private final Link link;
    private final MemorySegment lastWord = MemorySegment.ofArray(new long[1]);
    private Imports.Import lastFile = Imports.NONE;
    private long bytesCopied;
    /** How much of a request that takes several steps has been copied. */
    private long offset;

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
        long start = directory.offsetOf(key, memoryId, domainAndRights >>> 32, remoteAddress, length, right);
        if (start < 0 || (domainAndRights & right) == 0) return 0;
        Imports.Import file = lastFile;
        if (file.id != memoryId) lastFile = file = link.imports.findOrAsk(memoryId);
        long address = file.addressOf(start, length);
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

    /** All that requests in the send queue have copied. */
    long bytesCopied() {
        return bytesCopied;
    }

    boolean isMidCopy() {
        return offset > 0;
    }

    /** The request that was begun goes through the ring instead, from its start. */
    void abandonCopy() {
        offset = 0;
    }

    /** The same for a request in the send queue. If {@link #isMidCopy} afterwards, locate it and call again. */
    boolean execute(long sequence, long located) {
        WorkRequest request = sends.get(sequence);
        long length = request.pieces.totalBytes();
        if (length > STEP_BYTES) return copyStep(sequence, request, located);
        bytesCopied += length;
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

    private boolean copyStep(long sequence, WorkRequest request, long located) {
        long left = request.pieces.totalBytes() - offset;
        boolean isLast = left < STEP_BYTES + Long.BYTES;
        long length = isLast ? left : STEP_BYTES;
        boolean isCopied = request.operation == Operation.READ
                ? sends.scatter(request, offset, Raw.all(), located + offset, length)
                        && isStillPublished(request.remoteKey)
                : sends.mayRead(sequence) && writeStep(sequence, located + offset, length, isLast);
        bytesCopied += length;
        offset = isCopied && !isLast ? offset + length : 0;
        return isCopied;
    }

    private boolean writeStep(long sequence, long target, long length, boolean isLast) {
        if (!isLast) return sends.gather(sequence, offset, Raw.all(), target, length);
        long body = length - Long.BYTES;
        if (!sends.gather(sequence, offset, Raw.all(), target, body)
                || !sends.gather(sequence, offset + body, lastWord, 0, Long.BYTES)) return false;
        Copies.copyEndingInOrder(lastWord, 0, Raw.all(), target + body, Long.BYTES);
        return true;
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

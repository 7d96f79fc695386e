package io.verbena.provider.shm;

import io.verbena.internal.util.MemoryCopies;
import io.verbena.internal.util.RawMemory;
import io.verbena.provider.soft.Atomics;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Executes a WRITE, READ or atomic in the peer's mapped memory file, without the peer's help. This is only a fast path:
 * a request that it declines goes through the ring, so the responder detects and reports every error.
 */
final class OneSidedFastPath {
    /** The approximate limit on the bytes copied in one poll, so that other queue pairs and peers do not wait long. */
    static final long STEP_BYTES = 8 << 20;

    private final SoftSendQueue sends;
    private final ChannelFile channel;
    private final PeerLink link;
    private final MemorySegment lastWord = MemorySegment.ofArray(new long[1]);
    private ImportedRegions.Import lastFile = ImportedRegions.NONE;
    private long bytesCopied;
    /** How many bytes have been copied of a request that takes several steps. */
    private long offset;

    OneSidedFastPath(SoftSendQueue sends, OutboundChannel outbound) {
        this.sends = sends;
        this.channel = outbound.channel;
        this.link = outbound.link;
    }

    /**
     * Returns the local address of a range in the peer's memory, or 0 if the request must go through the ring. The
     * first use of a memory file requests the file from the peer, and returns 0.
     */
    long locate(int operation, long remoteAddress, int key, long length) {
        DeviceDirectory directory = link.directory();
        if (directory == null || length == 0 || channel.responderState() != ChannelFile.READY) return 0;
        int right = WorkOpcodes.requiredAccess(operation);
        long domainAndRights = channel.domainAndRights();
        long memoryId = directory.memoryOf(key);
        long start = directory.offsetOf(key, memoryId, domainAndRights >>> 32, remoteAddress, length, right);
        if (start < 0 || (domainAndRights & right) == 0) return 0;
        ImportedRegions.Import file = lastFile;
        if (file.id != memoryId) lastFile = file = link.imports.findOrRequest(memoryId);
        long address = file.addressOf(start, length);
        if (operation != WorkOpcodes.READ && !file.isWritable()) return 0;
        return WorkOpcodes.isAtomic(operation) && (length != Long.BYTES || !Atomics.isAligned(address)) ? 0 : address;
    }

    /** Locates a range for READs, and for the other kinds of access if all are allowed. Returns null if READs are not. */
    @Nullable
    MappedRange map(long remoteAddress, int key, long length) {
        DeviceDirectory directory = link.directory();
        long domainAndRights = channel.domainAndRights();
        long address = locate(WorkOpcodes.READ, remoteAddress, key, length);
        if (directory == null || address == 0) return null;
        ImportedRegions.Import file = lastFile;
        boolean allowsAll = locate(WorkOpcodes.WRITE, remoteAddress, key, length) == address
                && locate(WorkOpcodes.FETCH_AND_ADD, remoteAddress, key, Long.BYTES) == address;
        return new MappedRange(address, allowsAll, key, domainAndRights, this, file, directory, channel);
    }

    /** Executes a request of one checked piece. Returns false if the request must use the ring after all. */
    boolean execute(int operation, long local, long mappedAddress, int key, long length, long operand, long expected) {
        if (WorkOpcodes.isWrite(operation)) {
            RawMemory.copyLastByteLast(local, mappedAddress, length);
        } else if (operation == WorkOpcodes.READ) {
            RawMemory.copy(mappedAddress, local, length);
            return isStillPublished(key);
        } else {
            RawMemory.setLong(local, Atomics.apply(operation, RawMemory.all(), mappedAddress, operand, expected));
        }
        return true;
    }

    /** Returns the total bytes copied for requests from the send queue. */
    long bytesCopied() {
        return bytesCopied;
    }

    boolean isMidCopy() {
        return offset > 0;
    }

    /** Forgets a partial copy, because its request will go through the ring from the start. */
    void abandonCopy() {
        offset = 0;
    }

    /** Executes a queued request, with the same result. While {@link #isMidCopy}, locate the request and call again. */
    boolean execute(long sequence, long mappedAddress) {
        WorkRequest request = sends.get(sequence);
        long length = request.pieces.totalBytes();
        if (length > STEP_BYTES) return copyStep(sequence, request, mappedAddress);
        bytesCopied += length;
        if (WorkOpcodes.isWrite(request.operation))
            return sends.gatherLastByteLast(sequence, RawMemory.all(), mappedAddress);
        if (request.operation == WorkOpcodes.READ) {
            return sends.scatter(request, 0, RawMemory.all(), mappedAddress, length)
                    && isStillPublished(request.remoteKey);
        }
        SoftRegion result = sends.singleRegionOf(request, AccessFlags.LOCAL_WRITE);
        return result != null
                && execute(
                        request.operation,
                        request.pieces.address(0),
                        mappedAddress,
                        0,
                        length,
                        request.operand,
                        request.expected);
    }

    private boolean copyStep(long sequence, WorkRequest request, long mappedAddress) {
        long left = request.pieces.totalBytes() - offset;
        boolean isLast = left < STEP_BYTES + Long.BYTES;
        long length = isLast ? left : STEP_BYTES;
        boolean isCopied = request.operation == WorkOpcodes.READ
                ? sends.scatter(request, offset, RawMemory.all(), mappedAddress + offset, length)
                        && isStillPublished(request.remoteKey)
                : sends.isReadable(sequence) && writeStep(sequence, mappedAddress + offset, length, isLast);
        bytesCopied += length;
        offset = isCopied && !isLast ? offset + length : 0;
        return isCopied;
    }

    private boolean writeStep(long sequence, long target, long length, boolean isLast) {
        if (!isLast) return sends.gather(sequence, offset, RawMemory.all(), target, length);
        long body = length - Long.BYTES;
        if (!sends.gather(sequence, offset, RawMemory.all(), target, body)
                || !sends.gather(sequence, offset + body, lastWord, 0, Long.BYTES)) return false;
        MemoryCopies.copyLastByteLast(lastWord, 0, RawMemory.all(), target + body, Long.BYTES);
        return true;
    }

    /** Validates a finished READ: the peer may reuse its memory once it revokes the key or ends its queue pair. */
    private boolean isStillPublished(int key) {
        DeviceDirectory directory = link.directory();
        return directory != null
                && directory.isStillPublished(key)
                && channel.responderState() == ChannelFile.READY
                && (channel.domainAndRights() & AccessFlags.REMOTE_READ) != 0;
    }
}

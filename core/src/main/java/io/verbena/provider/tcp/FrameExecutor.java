package io.verbena.provider.tcp;

import io.verbena.base.EventType;
import io.verbena.base.Status;
import io.verbena.internal.util.MemoryCopies;
import io.verbena.provider.soft.Atomics;
import io.verbena.provider.soft.ReceiveFiller;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkCompletion;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Checks the frame that a {@link FrameReader} is reading, and carries it out: it executes the peer's requests, and
 * completes this end's. A key is looked up anew for each part of a payload, because it may be revoked at any time.
 */
final class FrameExecutor {
    private static final List<Status> NAKS = List.of(Status.REM_INV_REQ_ERR, Status.REM_ACCESS_ERR, Status.REM_OP_ERR);

    /** Whether a receive has completed. Its owner may be about to answer, which would carry the acknowledgement. */
    boolean hasCompletedReceive;

    private final TcpQueuePair pair;
    private final FrameTransmitter transmitter;
    private final FrameHeader header;
    private final SoftSendQueue sends;
    private final ReceiveFiller receives;

    /** The sequence number in the send queue of the connection's first request. */
    private final long firstRequest;

    /** UC drops a WRITE whose key is not valid, and goes on. */
    private boolean isDiscarding;

    FrameExecutor(TcpQueuePair pair, FrameTransmitter transmitter, FrameHeader header) {
        this.pair = pair;
        this.transmitter = transmitter;
        this.header = header;
        this.sends = pair.sends;
        this.receives = pair.receiver;
        this.firstRequest = sends.end();
    }

    /** Takes in the part of a header that needs no receive. */
    void onHeader() {
        isDiscarding = false;
        pair.onPeerTimeout(header.timeout);
        pair.credits.onAnnounced(header.credits);
        if (!pair.isReliable) {
            if (header.opcode >= WorkOpcodes.READ
                    && header.opcode != FrameHeader.ACK
                    && !WorkOpcodes.isLocal(header.opcode)) pair.onBadFrame();
        } else if (!tryAcknowledge()) {
            pair.onBadFrame();
        } else if (header.opcode == FrameHeader.RESPONSE) {
            if (!isExpectedResponse()) pair.onBadFrame();
        } else if (header.opcode == FrameHeader.ACK) {
            transmitter.isAckDue |= header.has(FrameHeader.ACK_REQUESTED);
        } else if (header.opcode == FrameHeader.NAK) {
            NAKS.stream()
                    .filter(status -> status.code() == header.immediate)
                    .findFirst()
                    .ifPresentOrElse(status -> pair.fail(status, 0), pair::onBadFrame);
        }
    }

    /** Returns false if the peer acknowledges a request that it cannot have, or a READ that it has not answered. */
    private boolean tryAcknowledge() {
        long upTo =
                sends.oldest() + Integer.toUnsignedLong(header.acknowledged - (int) (sends.oldest() - firstRequest));
        if (upTo > transmitter.next) return false;
        for (long each = sends.oldest(); transmitter.outstandingFetches > 0 && each < upTo; each++) {
            if (WorkOpcodes.isReadOrAtomic(sends.get(each).operation)) return false;
        }
        sends.completeUpToMark(Long.MAX_VALUE, upTo);
        return true;
    }

    private boolean isExpectedResponse() {
        return sends.oldest() < transmitter.next
                && WorkOpcodes.isReadOrAtomic(oldestRequest().operation)
                && oldestRequest().pieces.totalBytes() == header.length;
    }

    private WorkRequest oldestRequest() {
        return sends.get(sends.oldest());
    }

    /** Finds where the payload goes. Returns false if there is no receive yet, or the queue pair has failed. */
    boolean tryBegin() {
        if (WorkOpcodes.isSend(header.opcode)) {
            if (!receives.claim()) return false;
            if (header.length > receives.capacity()) failReceive(Status.LOC_LEN_ERR, Status.REM_INV_REQ_ERR);
        } else if (WorkOpcodes.isWrite(header.opcode)) {
            if (!grants(AccessFlags.REMOTE_WRITE) || (header.length > 0 && region(AccessFlags.REMOTE_WRITE) == null))
                onForbiddenWrite();
            else if (WorkOpcodes.hasImmediate(header.opcode)) return receives.claim();
        }
        return pair.isWorking();
    }

    private boolean grants(int right) {
        return (pair.settings().rights() & right) != 0;
    }

    private @Nullable SoftRegion region(int right) {
        return pair.findRemote(header.key, header.address, header.length, right);
    }

    private void onForbiddenWrite() {
        pair.counters.forbidden.incrementAndGet();
        isDiscarding = true;
        if (pair.isReliable) pair.reject(Status.REM_ACCESS_ERR, EventType.QP_ACCESS_ERR);
    }

    private void failReceive(Status here, Status atPeer) {
        pair.reject(atPeer, null);
        receives.fail(here);
    }

    /** Returns a view of the payload's target from {@code position} on, or null if the bytes have to be copied. */
    @Nullable
    ByteBuffer viewOfTarget(long position, long bytes) {
        boolean isResponse = header.opcode == FrameHeader.RESPONSE;
        if (!isResponse && (!WorkOpcodes.isWrite(header.opcode) || isDiscarding)) return null;
        SoftRegion region = isResponse
                ? sends.singleRegionOf(oldestRequest(), AccessFlags.LOCAL_WRITE)
                : region(AccessFlags.REMOTE_WRITE);
        if (region == null) return null;
        long address = isResponse ? oldestRequest().pieces.address(0) : header.address;
        return region.segment
                .asSlice(region.offsetOf(address) + position, bytes)
                .asByteBuffer();
    }

    /** Copies a part of the payload, which begins {@code position} bytes into it. */
    void place(long position, MemorySegment source, long offset, int bytes) {
        if (header.opcode == FrameHeader.RESPONSE) {
            if (!sends.scatter(oldestRequest(), position, source, offset, bytes)) pair.fail(Status.LOC_PROT_ERR, 0);
        } else if (WorkOpcodes.isSend(header.opcode)) {
            if (!receives.place(position, source, offset, bytes)) failReceive(Status.LOC_PROT_ERR, Status.REM_OP_ERR);
        } else if (!isDiscarding) {
            write(position, source, offset, bytes);
        }
    }

    private void write(long position, MemorySegment source, long offset, int bytes) {
        SoftRegion region = region(AccessFlags.REMOTE_WRITE);
        if (region == null) {
            onForbiddenWrite();
            return;
        }
        long to = region.offsetOf(header.address) + position;
        if (position + bytes < header.length) MemoryCopies.copy(source, offset, region.segment, to, bytes);
        else MemoryCopies.copyLastByteLast(source, offset, region.segment, to, bytes);
    }

    /** The whole payload has been placed. */
    void finish() {
        if (header.opcode == FrameHeader.RESPONSE) {
            transmitter.outstandingFetches--;
            sends.completeOldest();
        } else if (WorkOpcodes.isReadOrAtomic(header.opcode)) {
            executeFetch();
        } else if (header.opcode == WorkOpcodes.SEND_WITH_INVALIDATE && !pair.tryInvalidate(header.immediate)) {
            pair.reject(Status.REM_INV_REQ_ERR, EventType.QP_REQ_ERR);
        } else if (header.opcode < FrameHeader.RESPONSE) {
            finishRequest();
        }
    }

    private void finishRequest() {
        if (WorkOpcodes.takesReceive(header.opcode) && !isDiscarding) {
            int flags = WorkCompletion.flagsOf(header.opcode)
                    | (WorkOpcodes.isWrite(header.opcode) ? WorkCompletion.BY_WRITE : 0);
            if (!receives.complete(flags, header.length, header.immediate, header.has(FrameHeader.SOLICITED))) return;
            hasCompletedReceive = true;
            pair.credits.onConsumed();
        }
        if (!pair.isReliable) return;
        transmitter.executed++;
        transmitter.isAckDue |= header.has(FrameHeader.ACK_REQUESTED);
    }

    private void executeFetch() {
        int right = WorkOpcodes.requiredAccess(header.opcode);
        boolean isRead = header.opcode == WorkOpcodes.READ;
        boolean isValid = grants(right)
                && transmitter.responses.size() < pair.responderDepth
                && (isRead || (header.length == Long.BYTES && Atomics.isAligned(header.address)));
        SoftRegion region = region(right);
        if (!isValid) {
            pair.reject(Status.REM_INV_REQ_ERR, EventType.QP_REQ_ERR);
        } else if (region == null && header.length > 0) {
            pair.reject(Status.REM_ACCESS_ERR, EventType.QP_ACCESS_ERR);
        } else {
            long oldValue = region == null || isRead
                    ? 0
                    : Atomics.apply(
                            header.opcode,
                            region.segment,
                            region.offsetOf(header.address),
                            header.operand,
                            header.expected);
            transmitter.responses.add(transmitter.executed++, header, oldValue);
        }
    }
}

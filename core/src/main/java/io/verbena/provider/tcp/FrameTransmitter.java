package io.verbena.provider.tcp;

import io.verbena.base.EventType;
import io.verbena.base.Status;
import io.verbena.internal.util.MemoryCopies;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.ByteStream;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Writes a queue pair's requests, responses and acknowledgements to its connection. Small frames are collected in a
 * buffer and leave together. A large payload is written from where it lies.
 */
final class FrameTransmitter {
    private static final long NONE = -1;

    /** The most bytes of one turn, so that one large message does not hold up the worker's other connections. */
    private static final long BYTES_PER_TURN = SocketBuffer.MAX_DIRECT_BYTES;

    private enum Payload {
        NONE,
        OF_REQUEST,
        OF_RESPONSE
    }

    final PendingResponses responses = new PendingResponses();

    /** How many of the peer's requests have been executed. */
    long executed;

    /** Whether the peer waits for an acknowledgement. Any frame carries one. */
    boolean isAckDue;

    /** The first request that has not been framed whole. */
    long next;

    /** How many READs and atomics have been framed and not answered. */
    int outstandingFetches;

    /** Whether the next request waits for the peer to post a receive. */
    boolean lacksCredit;

    /** Whether the next acknowledgement asks for one in return. */
    boolean asksForSignOfLife;

    /** Whether the socket has taken less than it was given. */
    boolean isBlocked;

    /** Whether a write has failed. What the peer had sent before can still be read. */
    boolean isBroken;

    private final TcpQueuePair pair;
    private final SoftSendQueue sends;
    private final FrameHeader header = new FrameHeader();
    private final ByteBuffer[] sources = new ByteBuffer[2];
    private @Nullable SocketBuffer buffer;
    private long reported;
    private boolean isResponseNext;
    private boolean isStopped;
    private @Nullable Status nak;

    /** The request whose memory cannot be read. It fails once the requests before it have completed. */
    private long firstLocalFailure = NONE;

    // These describe the payload that must follow the buffer's last header.
    private Payload payload = Payload.NONE;
    private long payloadDone;
    private long payloadBytes;

    FrameTransmitter(TcpQueuePair pair) {
        this.pair = pair;
        this.sends = pair.sends;
        this.next = sends.end();
    }

    boolean hasUnreported() {
        return reported != executed;
    }

    /** Returns whether there is more to write than an acknowledgement. */
    boolean hasFrames() {
        return buffer != null || payload != Payload.NONE || responses.size() > 0 || next < sends.end();
    }

    /** Frames what fits the buffer, without a system call. */
    void frame() {
        if (isBroken) return;
        SocketBuffer target = borrow();
        while (payload == Payload.NONE && target.room() >= FrameHeader.MAX_BYTES) {
            // The two kinds take turns, so that neither end's traffic starves the other's.
            boolean hasFramed = isResponseNext
                    ? frameResponse(target) || frameRequest(target)
                    : frameRequest(target) || frameResponse(target);
            if (!hasFramed) {
                frameAcknowledgement(target);
                break;
            }
        }
        giveBackIfEmpty();
    }

    /** Writes what the socket takes, and returns how many bytes that was. */
    long transmit(ByteStream stream) {
        long total = 0;
        isBlocked = false;
        while (!isBroken && !isBlocked && total < BYTES_PER_TURN) {
            frame();
            long written = write(stream);
            if (written == 0) break;
            total += written;
        }
        if (total > 0) pair.counters.bytesSent.addAndGet(total);
        if (total >= BYTES_PER_TURN) pair.worker.enqueue(pair);
        return total;
    }

    /** Returns whether the oldest request has to fail, because its memory or its window has been closed. */
    boolean hasOldestFailedLocally() {
        return firstLocalFailure == sends.oldest();
    }

    private boolean frameRequest(SocketBuffer target) {
        if (next == sends.end() || isStopped || firstLocalFailure != NONE) return false;
        WorkRequest request = sends.get(next);
        boolean isFetch = WorkOpcodes.isReadOrAtomic(request.operation);
        long length = request.pieces.totalBytes();
        if (isFetch ? outstandingFetches == pair.requesterDepth : !fits(length, target)) return false;
        if (request.has(WorkRequest.FENCE) && outstandingFetches > 0) return false;
        boolean isLocal = WorkOpcodes.isLocal(request.operation);
        if (isLocal ? !pair.tryExecuteLocal(request) : !isFetch && !sends.isReadable(next)) {
            firstLocalFailure = next;
            return false;
        }
        if (WorkOpcodes.takesReceive(request.operation) && !trySpendCredit()) return false;
        begin(request.operation, length);
        if (request.has(WorkRequest.SIGNALED) && pair.isReliable) header.flags |= FrameHeader.ACK_REQUESTED;
        if (request.has(WorkRequest.SOLICITED)) header.flags |= FrameHeader.SOLICITED;
        header.immediate = isLocal ? 0 : request.immediate;
        header.address = request.remoteAddress;
        header.key = request.remoteKey;
        header.operand = request.operand;
        header.expected = request.expected;
        header.write(target);
        if (isFetch) outstandingFetches++;
        isResponseNext = true;
        beginPayload(Payload.OF_REQUEST, target);
        return true;
    }

    private boolean trySpendCredit() {
        boolean hasCredit = pair.credits.trySpend();
        if (!hasCredit && !lacksCredit) pair.counters.creditWaits.incrementAndGet();
        lacksCredit = !hasCredit;
        return hasCredit;
    }

    private boolean frameResponse(SocketBuffer target) {
        PendingResponses.Response response = responses.oldest();
        if (response == null || !fits(response.length, target)) return false;
        if (!response.isAtomic && response.length > 0 && regionOf(response) == null) {
            refuseOldestResponse();
            return false;
        }
        begin(FrameHeader.RESPONSE, response.length);
        header.write(target);
        isResponseNext = false;
        beginPayload(Payload.OF_RESPONSE, target);
        return true;
    }

    private static boolean fits(long length, SocketBuffer target) {
        return length > SocketBuffer.MAX_COPIED_PAYLOAD || FrameHeader.MAX_BYTES + length <= target.room();
    }

    private void frameAcknowledgement(SocketBuffer target) {
        if ((!isAckDue && nak == null) || responses.size() > 0) return;
        begin(nak == null ? FrameHeader.ACK : FrameHeader.NAK, 0);
        if (nak != null) header.immediate = nak.code();
        if (asksForSignOfLife) header.flags = FrameHeader.ACK_REQUESTED;
        asksForSignOfLife = false;
        header.write(target);
        nak = null;
        pair.counters.acknowledgements.incrementAndGet();
    }

    /** An acknowledgement never passes a request that still awaits its response. */
    private void begin(int opcode, long length) {
        PendingResponses.Response oldest = responses.oldest();
        long acknowledged = oldest == null ? executed : oldest.request;
        header.opcode = opcode;
        header.flags = header.immediate = 0;
        header.timeout = pair.timeoutExponent;
        header.acknowledged = (int) acknowledged;
        header.credits = pair.credits.announce();
        header.length = length;
        reported = opcode == FrameHeader.RESPONSE ? acknowledged + 1 : acknowledged;
        isAckDue &= reported != executed;
    }

    private void beginPayload(Payload kind, SocketBuffer target) {
        payload = kind;
        payloadDone = 0;
        payloadBytes = header.payloadBytes();
        if (payloadBytes <= SocketBuffer.MAX_COPIED_PAYLOAD) copyPayload(target);
    }

    /** Copies as much of the payload as fits the buffer. */
    private void copyPayload(SocketBuffer target) {
        int bytes = (int) Math.min(payloadBytes - payloadDone, target.room());
        if (bytes > 0 && !tryCopy(target, bytes)) {
            if (payload == Payload.OF_REQUEST) firstLocalFailure = next;
            else refuseOldestResponse();
            return;
        }
        target.end += bytes;
        onPayloadTaken(bytes);
    }

    private boolean tryCopy(SocketBuffer target, int bytes) {
        if (payload == Payload.OF_REQUEST) return sends.gather(next, payloadDone, target.segment, target.end, bytes);
        PendingResponses.Response response = responses.oldest();
        if (response != null && response.isAtomic) {
            target.bytes.putLong(target.end, response.oldValue);
            return true;
        }
        SoftRegion region = response == null ? null : regionOf(response);
        if (response == null || region == null) return false;
        MemoryCopies.copy(
                region.segment, region.offsetOf(response.address) + payloadDone, target.segment, target.end, bytes);
        return true;
    }

    private @Nullable SoftRegion regionOf(PendingResponses.Response response) {
        return pair.findRemote(response.key, response.address, response.length, AccessFlags.REMOTE_READ);
    }

    /** The key has been revoked since the READ was accepted. */
    private void refuseOldestResponse() {
        PendingResponses.Response response = responses.oldest();
        if (response == null) return;
        executed = response.request;
        dropResponses();
        pair.reject(Status.REM_ACCESS_ERR, EventType.QP_ACCESS_ERR);
    }

    private void onPayloadTaken(long bytes) {
        payloadDone += bytes;
        if (payloadDone < payloadBytes) return;
        if (payload == Payload.OF_RESPONSE) {
            responses.removeOldest();
        } else {
            next++;
            if (!pair.isReliable) sends.completeOldest();
        }
        payload = Payload.NONE;
    }

    /** Returns a view of what is left of the payload, or null if there is none or it has to be copied. */
    private @Nullable ByteBuffer payloadView() {
        PendingResponses.Response response = responses.oldest();
        SoftRegion region;
        long address;
        if (payload == Payload.OF_REQUEST) {
            region = sends.singleRegionOf(sends.get(next), AccessFlags.NONE);
            address = sends.get(next).pieces.address(0);
        } else if (payload == Payload.OF_RESPONSE && response != null) {
            region = regionOf(response);
            address = response.address;
        } else {
            return null;
        }
        long bytes = Math.min(payloadBytes - payloadDone, SocketBuffer.MAX_DIRECT_BYTES);
        return region == null
                ? null
                : region.segment
                        .asSlice(region.offsetOf(address) + payloadDone, bytes)
                        .asByteBuffer();
    }

    /** Makes one system call, if there is anything to write. */
    private long write(ByteStream stream) {
        if (buffer == null && payload == Payload.NONE) return 0;
        SocketBuffer pending = borrow();
        boolean mayContinue = payload == Payload.OF_RESPONSE || (payload == Payload.OF_REQUEST && !isStopped);
        ByteBuffer view = mayContinue ? payloadView() : null;
        if (mayContinue && view == null) copyPayload(pending);
        ByteBuffer window = pending.window(pending.start, pending.end);
        try {
            if (view == null) {
                isBlocked = window.hasRemaining() && !stream.tryWrite(window);
            } else {
                sources[0] = window;
                sources[1] = view;
                isBlocked = !stream.tryWrite(sources);
            }
        } catch (IOException _) {
            isBroken = true;
        }
        int written = window.position() - pending.start;
        pending.start = window.position();
        giveBackIfEmpty();
        if (view == null) return written;
        onPayloadTaken(view.position());
        return (long) written + view.position();
    }

    private SocketBuffer borrow() {
        if (buffer == null) buffer = pair.worker.buffers.take();
        return buffer;
    }

    private void giveBackIfEmpty() {
        if (buffer != null && buffer.size() == 0) release();
    }

    /** Tells the peer that its next request has failed, after the responses to its earlier ones. */
    void refuseWith(Status status) {
        nak = status;
    }

    /** The send queue is about to be flushed, so no request's memory may be read any more. */
    void stopRequests() {
        isStopped = true;
        isAckDue = hasUnreported();
    }

    /** The requests that these would have answered stay unacknowledged. */
    void dropResponses() {
        PendingResponses.Response oldest = responses.oldest();
        if (oldest != null) executed = oldest.request;
        while (responses.size() > 0) responses.removeOldest();
    }

    void release() {
        if (buffer == null) return;
        buffer.start = buffer.end = 0;
        pair.worker.buffers.put(buffer);
        buffer = null;
    }
}

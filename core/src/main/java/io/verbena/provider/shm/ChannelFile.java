package io.verbena.provider.shm;

import io.verbena.base.Status;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.util.SharedWords;
import io.verbena.provider.spi.SharedAreas;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The memory file that one requester shares with one responder: a ring of requests, a ring of READ and atomic
 * responses, each side's state, and the requester's part of the {@link SharedAreas}. Each word that changes often has
 * two cache lines to itself, because processors prefetch lines in pairs.
 */
final class ChannelFile {
    // The responder's states. The final states are REFUSED plus the status code of the request that failed.
    static final long OFFERED = 0;
    static final long READY = 1;
    static final long REFUSED = 0x100;

    static final long HEARTBEAT_NANOS = 50_000_000;

    private static final long RESPONDER_STATE = 0;
    private static final long RESPONDER_DOORBELL_REQUEST = 8;
    private static final long RESPONDER_DOMAIN_AND_RIGHTS = 16;
    private static final long RESPONDER_RNR_HEARTBEAT = 24;
    private static final long REQUESTER_CLOSED = 128;
    private static final long REQUESTER_DOORBELL_REQUEST = 136;
    private static final long REQUESTER_RNR_RETRIES = 144;
    private static final long REQUESTER_WANTS_HEARTBEAT = 152;
    private static final long REQUESTS_CONSUMED = 256;
    private static final long RESPONSES_CONSUMED = 384;
    private static final long REQUESTS = 4096;
    private static final long RESPONSES = REQUESTS + RingLayout.BYTES;

    private static final long AREA = RESPONSES + RingLayout.BYTES;

    static final long BYTES = AREA + SharedAreas.BYTES;

    private final MemoryMapping mapping;
    private final long base;

    /** The queue pair's end of the channel is one user of the mapping, and a holder of the area is another. */
    private final AtomicInteger users = new AtomicInteger(1);

    private boolean isUnmapped;

    ChannelFile(MemoryMapping mapping) {
        this.mapping = mapping;
        this.base = mapping.segment().address();
    }

    RingWriter requestWriter() {
        return new RingWriter(base + REQUESTS, base + REQUESTS_CONSUMED);
    }

    RingReader requestReader() {
        return new RingReader(base + REQUESTS, base + REQUESTS_CONSUMED);
    }

    RingWriter responseWriter() {
        return new RingWriter(base + RESPONSES, base + RESPONSES_CONSUMED);
    }

    RingReader responseReader() {
        return new RingReader(base + RESPONSES, base + RESPONSES_CONSUMED);
    }

    DoorbellRequest responderDoorbell(PeerLink link) {
        return new DoorbellRequest(base + RESPONDER_DOORBELL_REQUEST, link);
    }

    DoorbellRequest requesterDoorbell(PeerLink link) {
        return new DoorbellRequest(base + REQUESTER_DOORBELL_REQUEST, link);
    }

    long responderState() {
        return SharedWords.acquire(base + RESPONDER_STATE);
    }

    static boolean isFinal(long responderState) {
        return responderState != OFFERED && responderState != READY;
    }

    /** Returns the status that a final state gives to the oldest unacknowledged request. */
    static Status failureOf(long responderState) {
        long code = responderState - REFUSED;
        Status status = code == (int) code ? Status.of((int) code) : Status.UNKNOWN;
        return switch (status) {
            case LOC_PROT_ERR, REM_INV_REQ_ERR, REM_ACCESS_ERR, REM_OP_ERR, RNR_RETRY_EXC_ERR, RETRY_EXC_ERR -> status;
            default -> Status.BAD_RESP_ERR;
        };
    }

    void accept(int domain, int rights) {
        SharedWords.release(base + RESPONDER_DOMAIN_AND_RIGHTS, (long) domain << 32 | rights);
        SharedWords.release(base + RESPONDER_STATE, READY);
    }

    /** Stops direct access. The caller need not hold the responder's lock, so this uses the checked segment. */
    void revokeRights() {
        try {
            mapping.segment().set(ValueLayout.JAVA_LONG, RESPONDER_DOMAIN_AND_RIGHTS, 0);
            VarHandle.fullFence();
        } catch (IllegalStateException _) {
            // The channel is unmapped, so it has already been refused.
        }
    }

    void refuse(Status status) {
        SharedWords.release(base + RESPONDER_STATE, REFUSED + status.code());
        VarHandle.fullFence();
    }

    /** Returns the responder's domain in the high 32 bits, and its queue pair's remote rights in the low 32 bits. */
    long domainAndRights() {
        return SharedWords.acquire(base + RESPONDER_DOMAIN_AND_RIGHTS);
    }

    /** Returns 0 unless the responder lacks a receive. It then keeps changing the value, to show that it is alive. */
    long rnrHeartbeat() {
        return SharedWords.acquire(base + RESPONDER_RNR_HEARTBEAT);
    }

    void setRnrHeartbeat(long heartbeat) {
        SharedWords.release(base + RESPONDER_RNR_HEARTBEAT, heartbeat);
    }

    boolean isRequesterClosed() {
        return SharedWords.acquire(base + REQUESTER_CLOSED) != 0;
    }

    void markRequesterClosed() {
        SharedWords.release(base + REQUESTER_CLOSED, 1);
        VarHandle.fullFence();
    }

    int rnrRetries() {
        return (int) SharedWords.acquire(base + REQUESTER_RNR_RETRIES) & 7;
    }

    void setRnrRetries(int retries) {
        SharedWords.release(base + REQUESTER_RNR_RETRIES, retries);
    }

    /** A requester without a timeout needs no heartbeat. */
    boolean wantsHeartbeat() {
        return SharedWords.acquire(base + REQUESTER_WANTS_HEARTBEAT) != 0;
    }

    void setWantsHeartbeat(boolean wanted) {
        SharedWords.release(base + REQUESTER_WANTS_HEARTBEAT, wanted ? 1 : 0);
    }

    /** Keeps the file mapped until {@link #release}. Call this before {@link #unmap}, under the worker's lock. */
    MemorySegment retainArea() {
        mapping.reserveAddresses();
        users.incrementAndGet();
        return mapping.segment().asSlice(AREA, SharedAreas.BYTES);
    }

    void release() {
        try {
            if (users.decrementAndGet() == 0) mapping.close();
        } catch (IllegalStateException _) {
            // A user has passed a part of the area to a native call. The reservation unmaps it after the last view.
        }
    }

    /** Ends the queue pair's use of the file. */
    void unmap() {
        if (isUnmapped) return;
        isUnmapped = true;
        release();
    }
}

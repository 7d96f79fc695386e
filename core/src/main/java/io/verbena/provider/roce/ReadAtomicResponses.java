package io.verbena.provider.roce;

import io.verbena.internal.util.MemoryCopies;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.AccessFlags;
import java.util.stream.Stream;

/**
 * Sends the responses to the latest READs and atomics that a responder has accepted, in order. For a duplicate request
 * it reads a READ's data again, and repeats an atomic's saved result.
 *
 * <p>A Verbena requester asks for what its window allows. Another stack may ask for gigabytes at once, so its long READs are
 * paced: the pause between bursts doubles when the requester reports a loss, and shrinks again with each burst.
 */
final class ReadAtomicResponses {
    static final long NONE = -1;

    private static final int MAX_UNPACED_PACKETS = 64;
    private static final long MIN_PAUSE_NANOS = 50_000;
    private static final long MAX_PAUSE_NANOS = 20_000_000;

    private static final class Response {
        long firstPsn;
        long endPsn;
        boolean isAtomic;
        long oldValue;
        int msn;
        // These fields describe what remains to be sent.
        long nextPsn;
        long address;
        int key;
        long bytesLeft;
        boolean isPending;
        boolean isStarting;
        boolean isRepeat;
    }

    private final RoceQueuePair pair;
    private final RoceQueuePair.Connection connection;
    private final RoceEngine engine;
    private final Response[] ring;
    private int oldest;
    private int pending;
    private long pauseNanos = MIN_PAUSE_NANOS;
    private boolean isPausing;
    private long resumeAt;
    private long forbiddenPsn = NONE;

    ReadAtomicResponses(RoceQueuePair pair, RoceQueuePair.Connection connection, int depth) {
        this.pair = pair;
        this.connection = connection;
        this.engine = pair.engine;
        this.ring = Stream.generate(Response::new).limit(Math.max(1, depth)).toArray(Response[]::new);
    }

    boolean isIdle() {
        return pending == 0;
    }

    /** Returns false if the requester has more READs and atomics in flight than the responder's depth allows. */
    boolean hasRoom() {
        return !ring[oldest].isPending || ring[oldest].isRepeat;
    }

    void add(PacketHeaders request, long psn, long oldValue, int msn) {
        Response response = ring[oldest];
        oldest = (oldest + 1) % ring.length;
        response.firstPsn = psn;
        response.endPsn = psn + connection.packetsFor(request.totalLength);
        response.isAtomic = request.opcode != BthOpcodes.READ_REQUEST;
        response.oldValue = oldValue;
        response.msn = msn;
        response.isRepeat = false;
        schedule(response, request, psn);
    }

    /** Schedules the response to a duplicate. Returns false if it is too old, or does not match the original. */
    boolean repeat(PacketHeaders request, long psn) {
        for (Response response : ring) {
            if (psn < response.firstPsn || psn + connection.packetsFor(request.totalLength) > response.endPsn) continue;
            if (response.isAtomic == (request.opcode == BthOpcodes.READ_REQUEST)) return false;
            if (isPaced(response)) pauseNanos = Math.min(2 * pauseNanos, MAX_PAUSE_NANOS);
            response.isRepeat |= !response.isPending;
            schedule(response, request, psn);
            return true;
        }
        return false;
    }

    private void schedule(Response response, PacketHeaders request, long psn) {
        if (!response.isPending) pending++;
        response.isPending = true;
        response.isStarting = true;
        response.nextPsn = psn;
        response.address = request.address;
        response.key = request.key;
        response.bytesLeft = response.isAtomic ? 0 : request.totalLength;
    }

    /** Returns, once, the PSN of a READ whose key was revoked before its response was sent; otherwise {@link #NONE}. */
    long takeForbiddenPsn() {
        long psn = forbiddenPsn;
        forbiddenPsn = NONE;
        return psn;
    }

    /** Returns the number of packets sent. */
    int transmit() {
        int sent = 0;
        for (int i = 0; i < ring.length && pending > 0 && !isPausing; i++) {
            Response response = ring[(oldest + i) % ring.length];
            for (; response.isPending && !engine.isTurnOver(sent); sent++) sendPacket(response);
            if (!response.isPending) continue;
            if (isPaced(response)) pause();
            else engine.enqueue(pair);
            break;
        }
        return sent;
    }

    private boolean isPaced(Response response) {
        return response.endPsn - response.firstPsn > MAX_UNPACED_PACKETS
                && !connection.peer().isVerbena();
    }

    private void pause() {
        isPausing = true;
        resumeAt = engine.now() + pauseNanos;
        pauseNanos = Math.max(MIN_PAUSE_NANOS, pauseNanos - pauseNanos / 8);
        engine.scheduleTimers(pair, resumeAt);
    }

    long runTimers(long now) {
        if (isPausing && now - resumeAt < 0) return resumeAt - now;
        if (isPausing) engine.enqueue(pair);
        isPausing = false;
        return WorkerService.NEVER;
    }

    private void sendPacket(Response response) {
        int length = (int) Math.min(connection.mtu(), response.bytesLeft);
        boolean last = length == response.bytesLeft;
        SoftRegion region =
                length == 0 ? null : pair.findRemote(response.key, response.address, length, AccessFlags.REMOTE_READ);
        boolean isForbidden = region == null && length > 0;
        if (last || isForbidden) {
            response.isPending = false;
            pending--;
        }
        int opcode = isForbidden
                ? BthOpcodes.ACKNOWLEDGE
                : response.isAtomic
                        ? BthOpcodes.ATOMIC_ACKNOWLEDGE
                        : BthOpcodes.ofReadResponse(response.isStarting, last);
        // A duplicate may be a stale copy of a READ that ended long ago, so refusing it must not fail this queue pair.
        if (isForbidden && !response.isRepeat) forbiddenPsn = response.nextPsn;
        PacketHeaders packet = engine.out.begin(opcode, connection.queuePair(), response.nextPsn++);
        packet.syndrome = isForbidden ? PacketHeaders.NAK_ACCESS : PacketHeaders.ACK;
        packet.msn = response.msn;
        packet.oldValue = response.oldValue;
        packet.payloadLength = isForbidden ? 0 : length;
        engine.writeHeaders();
        if (region != null)
            MemoryCopies.copy(
                    region.segment, region.offsetOf(response.address), engine.payload(), packet.payloadOffset, length);
        engine.send(connection.peer());
        response.isStarting = false;
        response.address += length;
        response.bytesLeft -= length;
    }
}

package io.verbena.provider.roce;

import io.verbena.provider.soft.MemoryCopies;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.AccessFlags;
import java.util.stream.Stream;

/**
 * The last READs and atomics that a responder has accepted. It sends their responses, in order, and sends them again for
 * a duplicate request: a READ's afresh, an atomic's from the saved result.
 *
 * <p>A requester of ours asks for one burst at a time. Another may ask for gigabytes at once, so a longer READ is paced:
 * the pause between bursts doubles when the requester reports a loss, and shrinks again with each burst.
 */
final class ReadAtomicResponses {
    static final long NONE = -1;

    private static final long MIN_PAUSE_NANOS = 50_000;
    private static final long MAX_PAUSE_NANOS = 20_000_000;

    private static final class Answer {
        long firstPsn;
        long endPsn;
        boolean isAtomic;
        long oldValue;
        int messageNumber;
        // What is still to be sent.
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
    private final Answer[] ring;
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
        this.ring = Stream.generate(Answer::new).limit(Math.max(1, depth)).toArray(Answer[]::new);
    }

    boolean isIdle() {
        return pending == 0;
    }

    /** False if the requester has more under way than the depth allows. */
    boolean hasRoom() {
        return !ring[oldest].isPending || ring[oldest].isRepeat;
    }

    void add(PacketHeaders request, long psn, long oldValue, int messageNumber) {
        Answer answer = ring[oldest];
        oldest = (oldest + 1) % ring.length;
        answer.firstPsn = psn;
        answer.endPsn = psn + connection.packetsFor(request.totalLength);
        answer.isAtomic = request.opcode != BthOpcodes.READ_REQUEST;
        answer.oldValue = oldValue;
        answer.messageNumber = messageNumber;
        answer.isRepeat = false;
        schedule(answer, request, psn);
    }

    /** Returns false if the request is too old to be known, or does not fit the one that it claims to repeat. */
    boolean repeat(PacketHeaders request, long psn) {
        for (Answer answer : ring) {
            if (psn < answer.firstPsn || psn + connection.packetsFor(request.totalLength) > answer.endPsn) continue;
            if (answer.isAtomic == (request.opcode == BthOpcodes.READ_REQUEST)) return false;
            if (answer.endPsn - answer.firstPsn > RoceEngine.PACKETS_PER_TURN)
                pauseNanos = Math.min(2 * pauseNanos, MAX_PAUSE_NANOS);
            answer.isRepeat |= !answer.isPending;
            schedule(answer, request, psn);
            return true;
        }
        return false;
    }

    private void schedule(Answer answer, PacketHeaders request, long psn) {
        if (!answer.isPending) pending++;
        answer.isPending = true;
        answer.isStarting = true;
        answer.nextPsn = psn;
        answer.address = request.address;
        answer.key = request.key;
        answer.bytesLeft = answer.isAtomic ? 0 : request.totalLength;
    }

    /** The PSN of a READ whose key was revoked before it had been answered, once; or {@link #NONE}. */
    long takeForbiddenPsn() {
        long psn = forbiddenPsn;
        forbiddenPsn = NONE;
        return psn;
    }

    /** Returns the packets sent. */
    int transmit() {
        int sent = 0;
        for (int i = 0; i < ring.length && pending > 0 && !isPausing; i++) {
            Answer answer = ring[(oldest + i) % ring.length];
            if (answer.isPending && sent >= RoceEngine.PACKETS_PER_TURN) {
                engine.enqueue(pair);
                break;
            }
            for (int burst = 0; answer.isPending && burst < RoceEngine.PACKETS_PER_TURN; burst++, sent++)
                sendPacket(answer);
            if (answer.isPending) pause();
        }
        return sent;
    }

    private void pause() {
        isPausing = true;
        resumeAt = engine.now() + pauseNanos;
        pauseNanos = Math.max(MIN_PAUSE_NANOS, pauseNanos - pauseNanos / 8);
        engine.wakeBy(pair, resumeAt);
    }

    long runTimers(long now) {
        if (isPausing && now - resumeAt < 0) return resumeAt - now;
        if (isPausing) engine.enqueue(pair);
        isPausing = false;
        return WorkerService.NEVER;
    }

    private void sendPacket(Answer answer) {
        int length = (int) Math.min(connection.mtu(), answer.bytesLeft);
        boolean last = length == answer.bytesLeft;
        SoftRegion region = length == 0
                ? null
                : pair.regions().find(answer.key, pair.domain, answer.address, length, AccessFlags.REMOTE_READ);
        boolean isForbidden = region == null && length > 0;
        if (last || isForbidden) {
            answer.isPending = false;
            pending--;
        }
        int opcode = isForbidden
                ? BthOpcodes.ACKNOWLEDGE
                : answer.isAtomic ? BthOpcodes.ATOMIC_ACKNOWLEDGE : BthOpcodes.ofReadResponse(answer.isStarting, last);
        // A repeat may be a stale copy of a READ that ended long ago, so its refusal must not fail this queue pair.
        if (isForbidden && !answer.isRepeat) forbiddenPsn = answer.nextPsn;
        PacketHeaders packet = engine.out.begin(opcode, connection.queuePair(), answer.nextPsn++);
        packet.syndrome = isForbidden ? PacketHeaders.NAK_ACCESS : PacketHeaders.ACK;
        packet.messageNumber = answer.messageNumber;
        packet.oldValue = answer.oldValue;
        packet.payloadLength = isForbidden ? 0 : length;
        engine.writeHeaders();
        if (region != null)
            MemoryCopies.copy(
                    region.segment, region.offsetOf(answer.address), engine.payload(), packet.payloadOffset, length);
        engine.send(connection.peer());
        answer.isStarting = false;
        answer.address += length;
        answer.bytesLeft -= length;
    }
}

package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.provider.soft.QueuePairSettings;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.FlightRecorderEvents;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * The sending half of an RC queue pair, with a congestion window and go-back-N. A request's mark in the send queue is
 * the PSN after its last packet, so the request is complete once every PSN before its mark has been acknowledged. A bind or an invalidation has no packets, and is executed when the cursor first reaches it.
 */
final class ReliableRequester implements Requester {
    /** The vendor error of a request that timed out on a connection that has never received a response. */
    static final int PEER_NEVER_RESPONDED = 1;

    /** The vendor error of a request that timed out while the system was refusing its packets as too long. */
    static final int PACKETS_TOO_LONG = 2;

    private static final long NONE = -1;
    private static final int MIN_PACKETS_PER_ACK = 32;

    private final CongestionWindow window;
    private final RetransmitTimer timer = new RetransmitTimer();
    private final MemorySegment oldValue = Arena.ofAuto().allocate(JAVA_LONG);
    private final RoceQueuePair pair;
    private final RoceQueuePair.Connection connection;
    private final RoceEngine engine;
    private final SoftSendQueue sends;
    private final OutstandingReads outstandingReads;
    private QueuePairSettings settings;
    private long timeoutNanos;
    private int retryLimit;

    // PSNs: the oldest unacknowledged, the next to send, the first never sent, and the first not assigned to a request.
    private long unacknowledged;
    private long next;
    private long end;
    private long nextUnassignedPsn;
    // Sequence numbers: the request that holds the next PSN, and the first request that has no PSNs yet.
    private long cursor;
    private long firstUnmarked;

    /** The furthest that the cursor has come. */
    private long firstUnsent;
    /** The first request that this end could not carry out. It fails once the requests before it have completed. */
    private long firstLocalFailure = NONE;

    private long lastAckRequest;
    private long timedPsn = NONE;
    private long timedAt;
    private long rewoundTo = NONE;
    private long rewoundAt;
    private long notifiedUpTo;
    private boolean hasPeerResponded;
    /** After a timeout only the oldest packet is resent, until its ACK shows whether packets were lost or late. */
    private boolean hasTimedOut;

    /** Each packet of a READ's response acknowledges more, so the timer restarts once for all those of a poll. */
    private boolean isTimerRestartDue;

    private boolean isInRnrWait;
    private long rnrWaitEndsAt;
    /** How many RNR NAKs the oldest packet has had. While the count is above 0, no other packet is sent. */
    private int rnrNakCount;

    ReliableRequester(RoceQueuePair pair, RoceQueuePair.Connection connection) {
        this.pair = pair;
        this.connection = connection;
        this.window = new CongestionWindow(connection.mtu());
        this.engine = pair.engine;
        this.sends = pair.sends;
        this.settings = pair.settings();
        this.timeoutNanos = pair.ackTimeoutNanos();
        this.retryLimit = settings.attributes().retryCount();
        this.outstandingReads = new OutstandingReads(settings.attributes().requesterReadDepth());
        // Add 2^24, so that the PSNs just before the first are positive too.
        unacknowledged = next =
                end = nextUnassignedPsn = lastAckRequest = settings.attributes().sendPsn() + (1L << 24);
        cursor = firstUnmarked = firstUnsent = sends.end();
    }

    @Override
    public boolean isDrained() {
        return unacknowledged == end && (sends.isEmpty() || firstPsnOf(sends.oldest()) == end);
    }

    private long firstPsnOf(long sequence) {
        return sends.mark(sequence) - packetsOf(sends.get(sequence));
    }

    private long packetsOf(WorkRequest request) {
        return WorkOpcodes.isLocal(request.operation) ? 0 : connection.packetsFor(request.pieces.totalBytes());
    }

    @Override
    public int transmit() {
        if (isTimerRestartDue) restartTimer();
        for (; firstUnmarked < sends.end(); firstUnmarked++) {
            nextUnassignedPsn += packetsOf(sends.get(firstUnmarked));
            sends.setMark(firstUnmarked, nextUnassignedPsn);
        }
        int sent = 0;
        while (!engine.isTurnOver(sent) && cursor < firstUnmarked && cursor != firstLocalFailure && !isInRnrWait) {
            boolean isLocal = WorkOpcodes.isLocal(sends.get(cursor).operation);
            if (!(isLocal ? executeNext() : sendNext())) break;
            if (!isLocal) sent++;
        }
        if (engine.isTurnOver(sent)) engine.enqueue(pair);
        if (sent > 0 && !timer.isRunning()) restartTimer();
        else if (sent > 0 && lastAckRequest == end) engine.scheduleTimers(pair, timer.expectAck(engine.now()));
        if (firstLocalFailure == sends.oldest()) fail(sends.localFailureOf(firstLocalFailure));
        return sent;
    }

    /** Passes a bind or an invalidation, which is executed unless the cursor has been rewound. Returns false if it cannot. */
    private boolean executeNext() {
        if (cursor == firstUnsent) {
            if (pair.state() != QueuePairState.RTS
                    || (sends.get(cursor).has(WorkRequest.FENCE) && !outstandingReads.isEmpty())) return false;
            if (!pair.tryExecuteLocal(sends.get(cursor))) {
                firstLocalFailure = cursor;
                return false;
            }
        }
        advanceCursor();
        completeUpTo(unacknowledged);
        return true;
    }

    private void advanceCursor() {
        firstUnsent = Math.max(firstUnsent, ++cursor);
    }

    private void completeUpTo(long psn) {
        sends.completeUpToMark(psn, firstUnsent);
        cursor = Math.max(cursor, sends.oldest());
    }

    /** Returns false if the next packet has to wait. */
    private boolean sendNext() {
        WorkRequest request = sends.get(cursor);
        long first = firstPsnOf(cursor);
        long last = sends.mark(cursor) - 1;
        boolean isFetch = WorkOpcodes.isReadOrAtomic(request.operation);
        long after = isFetch ? outstandingReads.endOfPart(next, last + 1, window.packets()) : next + 1;
        long limit = unacknowledged + (rnrNakCount > 0 || hasTimedOut ? 1 : window.packets());
        if (after > limit && next > unacknowledged) return false;
        if (next == end) {
            boolean isFenced = request.has(WorkRequest.FENCE) && !outstandingReads.isEmpty();
            if (next == first && (isFenced || pair.state() != QueuePairState.RTS)) return false;
            if (isFetch && outstandingReads.isFull()) return false;
            if (isFetch) outstandingReads.add(next, after);
        }
        // An acknowledgement costs the responder a system call, so request one only when something waits for it.
        boolean ackRequested = isFetch
                || after >= limit
                || after - lastAckRequest >= Math.max(MIN_PACKETS_PER_ACK, window.packets() / 4)
                || (next == last && (request.has(WorkRequest.SIGNALED) || timer.needsPromptAck(timeoutNanos)))
                || after == end;
        if (isFetch) sendFetch(request, next - first, after - next);
        else if (!sendData(cursor, next, ackRequested)) return false;
        if (ackRequested) lastAckRequest = after;
        if (next < end) count(engine.counters.resent);
        else if (ackRequested && timedPsn == NONE) startTiming(next);
        next = after;
        end = Math.max(end, after);
        if (after > last) advanceCursor();
        return true;
    }

    private void startTiming(long psn) {
        timedPsn = psn;
        timedAt = engine.now();
    }

    private boolean sendData(long sequence, long psn, boolean ackRequested) {
        WorkRequest request = sends.get(sequence);
        long skip = (psn - firstPsnOf(sequence)) * connection.mtu();
        int opcode = BthOpcodes.ofData(BthOpcodes.RC, request.operation, skip == 0, psn + 1 == sends.mark(sequence));
        engine.out.begin(opcode, connection.queuePair(), psn).ackRequested = ackRequested;
        int length = (int) Math.min(connection.mtu(), request.pieces.totalBytes() - skip);
        if (engine.sendData(sends, sequence, skip, length, connection.peer())) return true;
        firstLocalFailure = firstLocalFailure == NONE ? sequence : Math.min(firstLocalFailure, sequence);
        return false;
    }

    private void sendFetch(WorkRequest request, long packetsBefore, long packets) {
        int opcode = switch (request.operation) {
            case WorkOpcodes.READ -> BthOpcodes.READ_REQUEST;
            case WorkOpcodes.FETCH_AND_ADD -> BthOpcodes.FETCH_AND_ADD;
            default -> BthOpcodes.COMPARE_AND_SWAP;
        };
        long skip = packetsBefore * connection.mtu();
        PacketHeaders packet = engine.out.begin(opcode, connection.queuePair(), next);
        packet.ackRequested = true;
        packet.address = request.remoteAddress + skip;
        packet.key = request.remoteKey;
        packet.totalLength = Math.min(packets * connection.mtu(), request.pieces.totalBytes() - skip);
        packet.operand = request.operand;
        packet.expected = request.expected;
        engine.writeHeaders();
        engine.send(connection.peer());
    }

    @Override
    public void onResponse(PacketHeaders packet, MemorySegment payload) {
        hasPeerResponded = true;
        if (packet.opcode == BthOpcodes.CONGESTION_NOTIFICATION) {
            count(engine.counters.congestionNotifications);
            if (unacknowledged < notifiedUpTo) return; // Shrink only once for each window of packets.
            notifiedUpTo = next;
            shrinkWindow();
            return;
        }
        long psn = unacknowledged + PacketHeaders.distance(unacknowledged, packet.psn);
        if (psn < unacknowledged || psn >= end) {
            count(engine.counters.stale);
            return;
        }
        engine.enqueue(pair);
        boolean isAck = packet.opcode == BthOpcodes.ACKNOWLEDGE && packet.syndrome <= PacketHeaders.ACK;
        // A response proves that all earlier requests arrived, so any earlier response that is still missing was lost.
        long reached = isAck ? psn + 1 : psn;
        acknowledge(Math.min(reached, outstandingReads.firstAwaited(unacknowledged)));
        if (unacknowledged < reached) onLoss();
        else if (packet.opcode != BthOpcodes.ACKNOWLEDGE) onFetched(packet, payload);
        else if (!isAck) onNak(packet.syndrome);
    }

    private void acknowledge(long upTo) {
        if (upTo <= unacknowledged) return;
        if (timedPsn != NONE && upTo > timedPsn) {
            timer.onRoundTrip(engine.now() - timedAt);
            timedPsn = NONE;
        }
        if (hasTimedOut && upTo <= next && upTo < end) shrinkWindow();
        hasTimedOut = connection.peer().wasRefusedAsTooLong = false;
        window.onAcknowledged(upTo - unacknowledged, Math.max(next, upTo) - unacknowledged);
        unacknowledged = upTo;
        rnrNakCount = 0;
        isInRnrWait = false;
        outstandingReads.onAcknowledged(upTo);
        completeUpTo(upTo);
        if (firstLocalFailure < sends.oldest()) firstLocalFailure = NONE; // The request had arrived after all.
        if (next < upTo) rewind();
        isTimerRestartDue = upTo < end;
        if (upTo == end) timer.stop();
    }

    private void onFetched(PacketHeaders packet, MemorySegment payload) {
        WorkRequest request = sends.get(sends.oldest());
        boolean isAtomic = packet.opcode == BthOpcodes.ATOMIC_ACKNOWLEDGE;
        long skip = (unacknowledged - firstPsnOf(sends.oldest())) * connection.mtu();
        long length = Math.min(connection.mtu(), request.pieces.totalBytes() - skip);
        if (isAtomic
                ? !WorkOpcodes.isAtomic(request.operation)
                : request.operation != WorkOpcodes.READ || packet.payloadLength != length) {
            fail(Status.BAD_RESP_ERR);
            return;
        }
        if (isAtomic) oldValue.set(JAVA_LONG, 0, packet.oldValue);
        if (sends.scatter(request, skip, isAtomic ? oldValue : payload, isAtomic ? 0 : packet.payloadOffset, length)) {
            acknowledge(unacknowledged + 1);
        } else {
            fail(Status.LOC_PROT_ERR);
        }
    }

    private void onNak(int syndrome) {
        switch (syndrome) {
            case PacketHeaders.NAK_SEQUENCE -> onLoss();
            case PacketHeaders.NAK_INVALID -> fail(Status.REM_INV_REQ_ERR);
            case PacketHeaders.NAK_ACCESS -> fail(Status.REM_ACCESS_ERR);
            case PacketHeaders.NAK_OPERATION -> fail(Status.REM_OP_ERR);
            default -> {
                if ((syndrome & 0xE0) == PacketHeaders.RNR_NAK)
                    onRnrNak(QueuePairSettings.rnrDelayNanos(syndrome & 0x1F));
                else count(engine.counters.badHeader);
            }
        }
    }

    private void onRnrNak(long delayNanos) {
        if (isInRnrWait) return;
        int limit = pair.settings().attributes().rnrRetryCount();
        if (limit != QueuePairSettings.RNR_RETRY_FOREVER && rnrNakCount >= limit) {
            fail(Status.RNR_RETRY_EXC_ERR);
            return;
        }
        rnrNakCount = Math.min(rnrNakCount + 1, QueuePairSettings.RNR_RETRY_FOREVER);
        isInRnrWait = true;
        rnrWaitEndsAt = engine.now() + delayNanos;
        isTimerRestartDue = false;
        timer.stop();
        rewind();
        engine.scheduleTimers(pair, rnrWaitEndsAt);
    }

    /** Every packet behind a lost packet may report the loss, so this ignores repeats for one round trip. */
    private void onLoss() {
        boolean isRepeatedReport = rewoundTo == unacknowledged && engine.now() - rewoundAt < timer.roundTripNanos();
        if (isRepeatedReport || rnrNakCount > 0) return;
        shrinkWindow();
        rewind();
        hasTimedOut = false;
        rewoundTo = unacknowledged;
        rewoundAt = engine.now();
    }

    private void shrinkWindow() {
        window.halve();
        count(engine.counters.windowCuts);
    }

    private void rewind() {
        next = lastAckRequest = unacknowledged;
        cursor = sends.oldest();
        timedPsn = NONE; // An ACK could now be for either copy of the packet, so it cannot measure the round trip.
    }

    @SuppressWarnings("ReferenceEquality")
    private void restartTimer() {
        if (settings != pair.settings()) {
            settings = pair.settings();
            timeoutNanos = pair.ackTimeoutNanos();
            retryLimit = settings.attributes().retryCount();
        }
        isTimerRestartDue = false;
        timer.restart(engine.now());
        if (lastAckRequest == end) timer.expectAck(engine.now());
        engine.scheduleTimers(pair, engine.now() + timer.nanosUntilDue(engine.now(), timeoutNanos));
    }

    @Override
    public long runTimers(long now) {
        if (isTimerRestartDue) restartTimer();
        if (isInRnrWait && now - rnrWaitEndsAt < 0) return rnrWaitEndsAt - now;
        if (isInRnrWait) engine.enqueue(pair);
        isInRnrWait = false;
        RetransmitTimer.Action action = timer.poll(now, timeoutNanos, retryLimit);
        if (action == RetransmitTimer.Action.FAIL) {
            pair.enterError(null);
            int silence = hasPeerResponded ? 0 : PEER_NEVER_RESPONDED;
            sends.failOldest(Status.RETRY_EXC_ERR, connection.peer().wasRefusedAsTooLong ? PACKETS_TOO_LONG : silence);
            return WorkerService.NEVER;
        }
        if (action != RetransmitTimer.Action.NONE) {
            count(action == RetransmitTimer.Action.RETRY ? engine.counters.timeouts : engine.counters.earlyTimeouts);
            if (action != RetransmitTimer.Action.PROBE) FlightRecorderEvents.timedOut("udp", pair);
            if (action != RetransmitTimer.Action.PROBE || !probe()) {
                rewind();
                hasTimedOut = true;
            }
            engine.enqueue(pair);
        }
        return timer.nanosUntilDue(now, timeoutNanos);
    }

    /** Resends the last packet sent, with an ACK request. Returns false if that packet cannot be resent alone. */
    private boolean probe() {
        if (next == unacknowledged) return false;
        long sequence = cursor < firstUnmarked && firstPsnOf(cursor) < next ? cursor : cursor - 1;
        while (WorkOpcodes.isLocal(sends.get(sequence).operation)) sequence--;
        if (WorkOpcodes.isReadOrAtomic(sends.get(sequence).operation) || !sendData(sequence, next - 1, true))
            return false;
        count(engine.counters.resent);
        if (timedPsn == next - 1) timedPsn = NONE;
        return true;
    }

    private void fail(Status status) {
        pair.enterError(null);
        sends.failOldest(status);
    }
}

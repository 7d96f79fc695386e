package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;

import io.verbena.base.EventType;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.provider.soft.Atomics;
import io.verbena.provider.soft.SoftDevice;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.spi.WorkOpcodes;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of an RC queue pair. It executes each request once and in order. It sends one acknowledgement for
 * all the packets of a poll, after any READ responses that must precede that acknowledgement.
 */
final class ReliableResponder implements Responder {
    /** How long an acknowledgement that was not requested is delayed, so that it can cover more packets. */
    static final long ACK_DELAY_NANOS = 400_000;

    private static final long NOTIFICATION_INTERVAL_NANOS = 50_000;
    private static final int NOTIFICATION_BYTES = 16;
    private static final int NO_REPLY = -1;

    private final RoceQueuePair pair;
    private final RoceQueuePair.Connection connection;
    private final RoceEngine engine;
    private final MessageAssembler assembler;
    private final ReadAtomicResponses responses;
    private long expected;
    private int msn;
    /** The syndrome of the ACK or NAK to send next, or {@link #NO_REPLY}. */
    private int reply = NO_REPLY;
    /** The NAK that failed the pair. It is repeated, so that losing one copy does not time the requester out. */
    private int fatalReply = NO_REPLY;

    private boolean isAckDelayed;
    private long ackDueAt;
    private long notifiedAt;
    /** The last PSN received beyond a gap that has already been reported, or 0 if there is no gap. */
    private long lastPsnBeyondGap;

    ReliableResponder(RoceQueuePair pair, RoceQueuePair.Connection connection) {
        QueuePairAttributes attributes = pair.settings().attributes();
        this.pair = pair;
        this.connection = connection;
        this.engine = pair.engine;
        this.assembler = new MessageAssembler(pair, connection.mtu());
        this.responses = new ReadAtomicResponses(pair, connection, attributes.responderReadDepth());
        // Add 2^24, so that the PSNs just before the first are positive too.
        this.expected = attributes.receivePsn() + (1L << 24);
        this.notifiedAt = engine.now() - NOTIFICATION_INTERVAL_NANOS;
    }

    @Override
    public void onRequest(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        long psn = expected + PacketHeaders.distance(expected, packet.psn);
        if (pair.state() == QueuePairState.ERROR && (fatalReply == NO_REPLY || psn >= expected)) {
            count(engine.counters.noQueuePair);
            if (fatalReply != NO_REPLY) scheduleReply(fatalReply);
            return;
        }
        if (ipHeader.isCongestionMarked()) notifyOfCongestion();
        if (psn < expected) onDuplicate(packet, psn);
        else if (psn > expected) onGap(psn);
        else if (packet.has(BthOpcodes.IS_SEND | BthOpcodes.IS_WRITE)) onData(packet, payload);
        else onFetch(packet);
    }

    private void onDuplicate(PacketHeaders packet, long psn) {
        count(engine.counters.duplicates);
        if (packet.has(BthOpcodes.IS_SEND | BthOpcodes.IS_WRITE)) {
            if (reply == NO_REPLY) scheduleReply(PacketHeaders.ACK);
        } else if (responses.repeat(packet, psn)) {
            engine.enqueue(pair);
        } else {
            count(engine.counters.stale);
        }
    }

    /** Sends one NAK for each go-back-N pass. A PSN that does not rise means a new pass, whose start was also lost. */
    private void onGap(long psn) {
        count(engine.counters.outOfOrder);
        if ((lastPsnBeyondGap == 0 || psn <= lastPsnBeyondGap) && reply <= PacketHeaders.ACK)
            scheduleReply(PacketHeaders.NAK_SEQUENCE);
        lastPsnBeyondGap = psn;
    }

    private void onData(PacketHeaders packet, MemorySegment payload) {
        switch (assembler.place(packet, payload)) {
            case PLACED -> {
                advance(1, packet.has(BthOpcodes.LAST));
                if (packet.ackRequested) scheduleReply(PacketHeaders.ACK);
                else if (!isAckDelayed) delayAck();
            }
            case NO_RECEIVE -> {
                lastPsnBeyondGap = expected;
                scheduleReply(
                        PacketHeaders.RNR_NAK | pair.settings().attributes().minRnrTimer());
            }
            case INVALID -> failWithNak(PacketHeaders.NAK_INVALID, EventType.QP_REQ_ERR);
            case FORBIDDEN -> failWithNak(PacketHeaders.NAK_ACCESS, EventType.QP_ACCESS_ERR);
            case RECEIVE_TOO_SMALL -> failWithNak(PacketHeaders.NAK_INVALID, null);
            case RECEIVE_FAILED -> failWithNak(PacketHeaders.NAK_OPERATION, null);
        }
    }

    private void onFetch(PacketHeaders packet) {
        int operation = switch (packet.opcode) {
            case BthOpcodes.READ_REQUEST -> WorkOpcodes.READ;
            case BthOpcodes.FETCH_AND_ADD -> WorkOpcodes.FETCH_AND_ADD;
            default -> WorkOpcodes.COMPARE_AND_SWAP;
        };
        int right = WorkOpcodes.requiredAccess(operation);
        boolean isValid = (pair.settings().rights() & right) != 0
                && !assembler.isMidMessage()
                && responses.hasRoom()
                && (operation == WorkOpcodes.READ
                        ? packet.totalLength <= SoftDevice.MAX_MESSAGE_BYTES
                        : Atomics.isAligned(packet.address));
        SoftRegion region = pair.findRemote(packet.key, packet.address, packet.totalLength, right);
        if (!isValid) {
            failWithNak(PacketHeaders.NAK_INVALID, EventType.QP_REQ_ERR);
        } else if (region == null && packet.totalLength > 0) {
            failWithNak(PacketHeaders.NAK_ACCESS, EventType.QP_ACCESS_ERR);
        } else {
            long oldValue = region == null || operation == WorkOpcodes.READ
                    ? 0
                    : Atomics.apply(
                            operation,
                            region.segment,
                            region.offsetOf(packet.address),
                            packet.operand,
                            packet.expected);
            responses.add(packet, expected, oldValue, msn + 1);
            advance(connection.packetsFor(packet.totalLength), true);
            reply = NO_REPLY; // The response acknowledges all earlier requests.
            isAckDelayed = false;
            engine.enqueue(pair);
        }
    }

    private void advance(long packets, boolean endsMessage) {
        expected += packets;
        lastPsnBeyondGap = 0;
        if (endsMessage) msn++;
        if (reply > PacketHeaders.ACK) reply = NO_REPLY; // The packet that the NAK asked for has arrived.
    }

    private void scheduleReply(int syndrome) {
        reply = syndrome;
        engine.enqueue(pair);
    }

    private void delayAck() {
        isAckDelayed = true;
        ackDueAt = engine.now() + ACK_DELAY_NANOS;
        engine.scheduleTimers(pair, ackDueAt);
    }

    private void failWithNak(int syndrome, @Nullable EventType event) {
        fatalReply = syndrome;
        pair.enterError(event);
        scheduleReply(syndrome);
    }

    private void notifyOfCongestion() {
        if (engine.now() - notifiedAt < NOTIFICATION_INTERVAL_NANOS) return;
        notifiedAt = engine.now();
        PacketHeaders packet = engine.out.begin(BthOpcodes.CONGESTION_NOTIFICATION, connection.queuePair(), 0);
        packet.flags = PacketHeaders.BACKWARD_CONGESTION;
        packet.payloadLength = NOTIFICATION_BYTES;
        engine.writeHeaders();
        engine.packetIo.outgoing.bytes().putLong(packet.payloadOffset, 0).putLong(packet.payloadOffset + Long.BYTES, 0);
        engine.send(connection.peer());
    }

    @Override
    public int transmit() {
        int sent = responses.isIdle() ? 0 : responses.transmit();
        long forbidden = sent == 0 ? ReadAtomicResponses.NONE : responses.takeForbiddenPsn();
        if (forbidden != ReadAtomicResponses.NONE && pair.state() != QueuePairState.RESET) {
            expected = Math.min(expected, forbidden);
            failWithNak(PacketHeaders.NAK_ACCESS, EventType.QP_ACCESS_ERR);
        }
        if (reply == NO_REPLY || !responses.isIdle()) return sent;
        if (reply == PacketHeaders.NAK_SEQUENCE) count(engine.counters.sequenceNaks);
        else if ((reply & 0xE0) == PacketHeaders.RNR_NAK) count(engine.counters.rnrNaks);
        PacketHeaders packet = engine.out.begin(
                BthOpcodes.ACKNOWLEDGE, connection.queuePair(), reply == PacketHeaders.ACK ? expected - 1 : expected);
        packet.syndrome = reply;
        packet.msn = msn;
        engine.writeHeaders();
        engine.send(connection.peer());
        reply = NO_REPLY;
        isAckDelayed = false;
        return sent + 1;
    }

    @Override
    public long runTimers(long now) {
        long delay = responses.runTimers(now);
        if (!isAckDelayed) return delay;
        if (now - ackDueAt < 0) return Math.min(delay, ackDueAt - now);
        if (reply == NO_REPLY) scheduleReply(PacketHeaders.ACK);
        return delay;
    }

    @Override
    public void flushAck() {
        if (isAckDelayed && reply == NO_REPLY) reply = PacketHeaders.ACK;
        transmit();
    }
}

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
 * The receiving half of an RC queue pair. It runs each request once and in order, and sends one acknowledgement for all
 * that came in a turn, after any READ responses that are due before it.
 */
final class ReliableResponder implements Responder {
    /** How long an acknowledgement that was not asked for waits for company. */
    static final long ACK_DELAY_NANOS = 400_000;

    private static final long NOTIFICATION_INTERVAL_NANOS = 50_000;
    private static final int NOTIFICATION_BYTES = 16;
    private static final int NOTHING = -1;

    private final RoceQueuePair pair;
    private final RoceQueuePair.Connection connection;
    private final RoceEngine engine;
    private final MessageAssembler assembler;
    private final ReadAtomicResponses answers;
    private long expected;
    private int messageNumber;
    /** The syndrome that is due, or {@link #NOTHING}. */
    private int reply = NOTHING;
    /** The NAK that failed the pair. It is repeated, so that its loss does not turn into a timeout at the requester. */
    private int fatalReply = NOTHING;

    private boolean owesAck;
    private long ackDueAt;
    private long notifiedAt;
    /** The last PSN that came beyond a gap which has been reported, or 0 if there is no gap. */
    private long beyondGap;

    ReliableResponder(RoceQueuePair pair, RoceQueuePair.Connection connection) {
        QueuePairAttributes attributes = pair.settings().attributes();
        this.pair = pair;
        this.connection = connection;
        this.engine = pair.engine;
        this.assembler = new MessageAssembler(pair, connection.mtu());
        this.answers = new ReadAtomicResponses(pair, connection, attributes.responderReadDepth());
        // One lap up, so that the PSNs just before the first are positive too.
        this.expected = attributes.receivePsn() + (1L << 24);
        this.notifiedAt = engine.now() - NOTIFICATION_INTERVAL_NANOS;
    }

    @Override
    public void onRequest(PacketHeaders packet, IpUdpHeader envelope, MemorySegment payload) {
        long psn = expected + PacketHeaders.distance(expected, packet.psn);
        if (pair.state() == QueuePairState.ERROR && (fatalReply == NOTHING || psn >= expected)) {
            count(engine.counters.noQueuePair);
            if (fatalReply != NOTHING) answer(fatalReply);
            return;
        }
        if (envelope.isCongestionMarked()) notifyOfCongestion();
        if (psn < expected) onDuplicate(packet, psn);
        else if (psn > expected) onGap(psn);
        else if (packet.has(BthOpcodes.IS_SEND | BthOpcodes.IS_WRITE)) onData(packet, payload);
        else onFetch(packet);
    }

    private void onDuplicate(PacketHeaders packet, long psn) {
        count(engine.counters.duplicates);
        if (packet.has(BthOpcodes.IS_SEND | BthOpcodes.IS_WRITE)) {
            if (reply == NOTHING) answer(PacketHeaders.ACK);
        } else if (answers.repeat(packet, psn)) {
            engine.enqueue(pair);
        } else {
            count(engine.counters.stale);
        }
    }

    /** One NAK for each pass of the requester. A PSN that does not rise is a new pass, whose start was lost as well. */
    private void onGap(long psn) {
        count(engine.counters.outOfOrder);
        if ((beyondGap == 0 || psn <= beyondGap) && reply <= PacketHeaders.ACK) answer(PacketHeaders.NAK_SEQUENCE);
        beyondGap = psn;
    }

    private void onData(PacketHeaders packet, MemorySegment payload) {
        switch (assembler.place(packet, payload)) {
            case PLACED -> {
                advance(1, packet.has(BthOpcodes.LAST));
                if (packet.wantsAck) answer(PacketHeaders.ACK);
                else if (!owesAck) delayAck();
            }
            case NO_RECEIVE -> {
                beyondGap = expected;
                answer(PacketHeaders.RNR_NAK | pair.settings().attributes().minRnrTimer());
            }
            case INVALID -> refuse(PacketHeaders.NAK_INVALID, EventType.QP_REQ_ERR);
            case FORBIDDEN -> refuse(PacketHeaders.NAK_ACCESS, EventType.QP_ACCESS_ERR);
            case RECEIVE_TOO_SMALL -> refuse(PacketHeaders.NAK_INVALID, null);
            case RECEIVE_FAILED -> refuse(PacketHeaders.NAK_OPERATION, null);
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
                && answers.hasRoom()
                && (operation == WorkOpcodes.READ
                        ? packet.totalLength <= SoftDevice.MAX_MESSAGE_BYTES
                        : Atomics.isAligned(packet.address));
        SoftRegion region = pair.regions().find(packet.key, pair.domain, packet.address, packet.totalLength, right);
        if (!isValid) {
            refuse(PacketHeaders.NAK_INVALID, EventType.QP_REQ_ERR);
        } else if (region == null && packet.totalLength > 0) {
            refuse(PacketHeaders.NAK_ACCESS, EventType.QP_ACCESS_ERR);
        } else {
            long oldValue = region == null || operation == WorkOpcodes.READ
                    ? 0
                    : Atomics.apply(
                            operation,
                            region.segment,
                            region.offsetOf(packet.address),
                            packet.operand,
                            packet.expected);
            answers.add(packet, expected, oldValue, messageNumber + 1);
            advance(connection.packetsFor(packet.totalLength), true);
            reply = NOTHING; // The response acknowledges all before it.
            owesAck = false;
            engine.enqueue(pair);
        }
    }

    private void advance(long packets, boolean endsMessage) {
        expected += packets;
        beyondGap = 0;
        if (endsMessage) messageNumber++;
        if (reply > PacketHeaders.ACK) reply = NOTHING; // What it complained of has come.
    }

    private void answer(int syndrome) {
        reply = syndrome;
        engine.enqueue(pair);
    }

    private void delayAck() {
        owesAck = true;
        ackDueAt = engine.now() + ACK_DELAY_NANOS;
        engine.wakeBy(pair, ackDueAt);
    }

    private void refuse(int syndrome, @Nullable EventType event) {
        fatalReply = syndrome;
        pair.enterError(event);
        answer(syndrome);
    }

    private void notifyOfCongestion() {
        if (engine.now() - notifiedAt < NOTIFICATION_INTERVAL_NANOS) return;
        notifiedAt = engine.now();
        PacketHeaders packet = engine.out.begin(BthOpcodes.CONGESTION_NOTIFICATION, connection.queuePair(), 0);
        packet.flags = PacketHeaders.BACKWARD_CONGESTION;
        packet.payloadLength = NOTIFICATION_BYTES;
        engine.writeHeaders();
        engine.wire.outgoing.bytes().putLong(packet.payloadOffset, 0).putLong(packet.payloadOffset + Long.BYTES, 0);
        engine.send(connection.peer());
    }

    @Override
    public int transmit() {
        int sent = answers.isIdle() ? 0 : answers.transmit();
        long forbidden = sent == 0 ? ReadAtomicResponses.NONE : answers.takeForbiddenPsn();
        if (forbidden != ReadAtomicResponses.NONE && pair.state() != QueuePairState.RESET) {
            expected = Math.min(expected, forbidden);
            refuse(PacketHeaders.NAK_ACCESS, EventType.QP_ACCESS_ERR);
        }
        if (reply == NOTHING || !answers.isIdle()) return sent;
        if (reply == PacketHeaders.NAK_SEQUENCE) count(engine.counters.sequenceNaks);
        else if ((reply & 0xE0) == PacketHeaders.RNR_NAK) count(engine.counters.rnrNaks);
        PacketHeaders packet = engine.out.begin(
                BthOpcodes.ACKNOWLEDGE, connection.queuePair(), reply == PacketHeaders.ACK ? expected - 1 : expected);
        packet.syndrome = reply;
        packet.messageNumber = messageNumber;
        engine.writeHeaders();
        engine.send(connection.peer());
        reply = NOTHING;
        owesAck = false;
        return sent + 1;
    }

    @Override
    public long runTimers(long now) {
        long delay = answers.runTimers(now);
        if (!owesAck) return delay;
        if (now - ackDueAt < 0) return Math.min(delay, ackDueAt - now);
        if (reply == NOTHING) answer(PacketHeaders.ACK);
        return delay;
    }

    @Override
    public void settle() {
        if (owesAck && reply == NOTHING) reply = PacketHeaders.ACK;
        transmit();
    }
}

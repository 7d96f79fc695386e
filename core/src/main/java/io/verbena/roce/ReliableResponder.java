package io.verbena.roce;

import static io.verbena.roce.RoceCounters.count;

import io.verbena.base.EventType;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.soft.Atomics;
import io.verbena.soft.SoftDevice;
import io.verbena.soft.SoftRegion;
import io.verbena.spi.Operation;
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
    private final Engine engine;
    private final Assembler assembler;
    private final Answers answers;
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
        this.assembler = new Assembler(pair, connection.mtu());
        this.answers = new Answers(pair, connection, attributes.responderReadDepth());
        // One lap up, so that the PSNs just before the first are positive too.
        this.expected = attributes.receivePsn() + (1L << 24);
        this.notifiedAt = engine.now() - NOTIFICATION_INTERVAL_NANOS;
    }

    @Override
    public void onRequest(Packet packet, Envelope envelope, MemorySegment payload) {
        long psn = expected + Packet.distance(expected, packet.psn);
        if (pair.state() == QueuePairState.ERROR && (fatalReply == NOTHING || psn >= expected)) {
            count(engine.counters.noQueuePair);
            if (fatalReply != NOTHING) answer(fatalReply);
            return;
        }
        if (envelope.isCongestionMarked()) notifyOfCongestion();
        if (psn < expected) onDuplicate(packet, psn);
        else if (psn > expected) onGap(psn);
        else if (packet.has(Opcodes.IS_SEND | Opcodes.IS_WRITE)) onData(packet, payload);
        else onFetch(packet);
    }

    private void onDuplicate(Packet packet, long psn) {
        count(engine.counters.duplicates);
        if (packet.has(Opcodes.IS_SEND | Opcodes.IS_WRITE)) {
            if (reply == NOTHING) answer(Packet.ACK);
        } else if (answers.repeat(packet, psn)) {
            engine.enqueue(pair);
        } else {
            count(engine.counters.stale);
        }
    }

    /** One NAK for each pass of the requester. A PSN that does not rise is a new pass, whose start was lost as well. */
    private void onGap(long psn) {
        count(engine.counters.outOfOrder);
        if ((beyondGap == 0 || psn <= beyondGap) && reply <= Packet.ACK) answer(Packet.NAK_SEQUENCE);
        beyondGap = psn;
    }

    private void onData(Packet packet, MemorySegment payload) {
        switch (assembler.place(packet, payload)) {
            case PLACED -> {
                advance(1, packet.has(Opcodes.LAST));
                if (packet.wantsAck) answer(Packet.ACK);
                else if (!owesAck) delayAck();
            }
            case NO_RECEIVE -> {
                beyondGap = expected;
                answer(Packet.RNR_NAK | pair.settings().attributes().minRnrTimer());
            }
            case INVALID -> refuse(Packet.NAK_INVALID, EventType.QP_REQ_ERR);
            case FORBIDDEN -> refuse(Packet.NAK_ACCESS, EventType.QP_ACCESS_ERR);
            case RECEIVE_TOO_SMALL -> refuse(Packet.NAK_INVALID, null);
            case RECEIVE_FAILED -> refuse(Packet.NAK_OPERATION, null);
        }
    }

    private void onFetch(Packet packet) {
        int operation = switch (packet.opcode) {
            case Opcodes.READ_REQUEST -> Operation.READ;
            case Opcodes.FETCH_AND_ADD -> Operation.FETCH_AND_ADD;
            default -> Operation.COMPARE_AND_SWAP;
        };
        int right = Operation.remoteRight(operation);
        boolean isValid = (pair.settings().rights() & right) != 0
                && !assembler.isMidMessage()
                && answers.hasRoom()
                && (operation == Operation.READ
                        ? packet.totalLength <= SoftDevice.MAX_MESSAGE_BYTES
                        : Atomics.isAligned(packet.address));
        SoftRegion region = pair.regions().find(packet.key, pair.domain, packet.address, packet.totalLength, right);
        if (!isValid) {
            refuse(Packet.NAK_INVALID, EventType.QP_REQ_ERR);
        } else if (region == null && packet.totalLength > 0) {
            refuse(Packet.NAK_ACCESS, EventType.QP_ACCESS_ERR);
        } else {
            long oldValue = region == null || operation == Operation.READ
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
        if (reply > Packet.ACK) reply = NOTHING; // What it complained of has come.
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
        Packet packet = engine.out.begin(Opcodes.CONGESTION_NOTIFICATION, connection.queuePair(), 0);
        packet.flags = Packet.BACKWARD_CONGESTION;
        packet.payloadLength = NOTIFICATION_BYTES;
        engine.writeHeaders();
        engine.wire.outgoing.bytes().putLong(packet.payloadOffset, 0).putLong(packet.payloadOffset + Long.BYTES, 0);
        engine.send(connection.peer());
    }

    @Override
    public int transmit() {
        int sent = answers.isIdle() ? 0 : answers.transmit();
        long forbidden = sent == 0 ? Answers.NONE : answers.takeForbiddenPsn();
        if (forbidden != Answers.NONE && pair.state() != QueuePairState.RESET) {
            expected = Math.min(expected, forbidden);
            refuse(Packet.NAK_ACCESS, EventType.QP_ACCESS_ERR);
        }
        if (reply == NOTHING || !answers.isIdle()) return sent;
        if (reply == Packet.NAK_SEQUENCE) count(engine.counters.sequenceNaks);
        else if ((reply & 0xE0) == Packet.RNR_NAK) count(engine.counters.rnrNaks);
        Packet packet = engine.out.begin(
                Opcodes.ACKNOWLEDGE, connection.queuePair(), reply == Packet.ACK ? expected - 1 : expected);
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
        if (reply == NOTHING) answer(Packet.ACK);
        return delay;
    }

    @Override
    public void settle() {
        if (owesAck && reply == NOTHING) reply = Packet.ACK;
        transmit();
    }
}

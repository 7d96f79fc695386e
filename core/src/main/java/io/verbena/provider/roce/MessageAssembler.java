package io.verbena.provider.roce;

import io.verbena.base.Status;
import io.verbena.internal.util.MemoryCopies;
import io.verbena.provider.soft.ReceiveFiller;
import io.verbena.provider.soft.SoftDevice;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkCompletion;
import java.lang.foreign.MemorySegment;

/** Validates and places the packets of SENDs and WRITEs, given in order. Only a placed packet advances the state. */
final class MessageAssembler {
    enum Outcome {
        PLACED,
        NO_RECEIVE,
        INVALID,
        FORBIDDEN,
        // With these two outcomes the queue pair has already failed.
        RECEIVE_TOO_SMALL,
        RECEIVE_FAILED
    }

    private final SoftQueuePair pair;
    private final ReceiveFiller receiver;
    private final int mtu;
    /** Within a message this is {@link BthOpcodes#IS_SEND} or {@link BthOpcodes#IS_WRITE}; between messages it is 0. */
    private int kind;

    private long placed;
    private long address;
    private int key;
    private long total;

    MessageAssembler(SoftQueuePair pair, int mtu) {
        this.pair = pair;
        this.receiver = pair.receiver;
        this.mtu = mtu;
    }

    boolean isMidMessage() {
        return kind != 0;
    }

    /** Gives up on the current message. A partly filled receive is reused for the next message. */
    void abandon() {
        kind = 0;
    }

    Outcome place(PacketHeaders packet, MemorySegment payload) {
        boolean first = packet.has(BthOpcodes.FIRST);
        boolean last = packet.has(BthOpcodes.LAST);
        boolean isInSequence = first ? kind == 0 : packet.has(kind);
        boolean hasRightLength =
                last ? packet.payloadLength <= mtu && (first || packet.payloadLength > 0) : packet.payloadLength == mtu;
        if (!isInSequence || !hasRightLength) return Outcome.INVALID;
        if (first) placed = 0;
        Outcome outcome = packet.has(BthOpcodes.IS_SEND) ? receive(packet, payload) : write(packet, payload);
        if (outcome != Outcome.PLACED) return outcome;
        if (packet.has(BthOpcodes.INVALIDATE) && !pair.tryInvalidate(packet.immediate)) return Outcome.INVALID;
        placed += packet.payloadLength;
        kind = last ? 0 : packet.traits & (BthOpcodes.IS_SEND | BthOpcodes.IS_WRITE);
        if (!last || !packet.has(BthOpcodes.IS_SEND | BthOpcodes.IMMEDIATE)) return Outcome.PLACED;
        int flags = (packet.has(BthOpcodes.IMMEDIATE) ? WorkCompletion.IMMEDIATE : 0)
                | (packet.has(BthOpcodes.INVALIDATE) ? WorkCompletion.INVALIDATED : 0)
                | (packet.has(BthOpcodes.IS_WRITE) ? WorkCompletion.BY_WRITE : 0);
        return receiver.complete(flags, placed, packet.immediate, (packet.flags & PacketHeaders.SOLICITED) != 0)
                ? Outcome.PLACED
                : Outcome.RECEIVE_FAILED;
    }

    private Outcome receive(PacketHeaders packet, MemorySegment payload) {
        if (!receiver.claim()) return Outcome.NO_RECEIVE;
        if (placed + packet.payloadLength > receiver.capacity()) {
            receiver.fail(Status.LOC_LEN_ERR);
            return Outcome.RECEIVE_TOO_SMALL;
        }
        if (receiver.place(placed, payload, packet.payloadOffset, packet.payloadLength)) return Outcome.PLACED;
        receiver.fail(Status.LOC_PROT_ERR);
        return Outcome.RECEIVE_FAILED;
    }

    private Outcome write(PacketHeaders packet, MemorySegment payload) {
        if (packet.has(BthOpcodes.FIRST)) {
            address = packet.address;
            key = packet.key;
            total = packet.totalLength;
        }
        long after = placed + packet.payloadLength;
        boolean addsUp =
                total <= SoftDevice.MAX_MESSAGE_BYTES && (packet.has(BthOpcodes.LAST) ? after == total : after < total);
        if (!addsUp || (pair.settings().rights() & AccessFlags.REMOTE_WRITE) == 0) return Outcome.INVALID;
        // Look the key up for each packet, because it may have been revoked since the previous packet.
        SoftRegion region = total == 0 ? null : pair.findRemote(key, address, total, AccessFlags.REMOTE_WRITE);
        if (region == null && total > 0) return Outcome.FORBIDDEN;
        if (packet.has(BthOpcodes.IMMEDIATE) && !receiver.claim()) return Outcome.NO_RECEIVE;
        if (region == null) return Outcome.PLACED;
        long offset = region.offsetOf(address) + placed;
        if (after < total)
            MemoryCopies.copy(payload, packet.payloadOffset, region.segment, offset, packet.payloadLength);
        else MemoryCopies.copyLastByteLast(payload, packet.payloadOffset, region.segment, offset, packet.payloadLength);
        return Outcome.PLACED;
    }
}

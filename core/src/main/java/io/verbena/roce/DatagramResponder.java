package io.verbena.roce;

import static io.verbena.roce.RoceCounters.count;

import io.verbena.base.Status;
import io.verbena.soft.Receiver;
import io.verbena.spi.WorkCompletion;
import java.lang.foreign.MemorySegment;

/** The receiving half of a UD queue pair. A receive begins with the IP header, which for IPv4 follows 20 zeros. */
final class DatagramResponder implements Responder {
    private static final int HEADER_BYTES = Receiver.DATAGRAM_HEADER_BYTES;
    /** The base and the datagram header, and the ICRC. */
    private static final int OVERHEAD = 24;

    private final Frames header = Frames.allocate(HEADER_BYTES + Envelope.UDP_HEADER_BYTES);
    private final RoceQueuePair pair;
    private final Receiver receiver;

    DatagramResponder(RoceQueuePair pair) {
        this.pair = pair;
        this.receiver = pair.receiver;
    }

    @Override
    public void onRequest(Packet packet, Envelope envelope, MemorySegment payload) {
        if (packet.queueKey != pair.settings().queueKey()) {
            count(pair.engine.counters.forbidden);
        } else if (!receiver.claimIfFits(HEADER_BYTES + packet.payloadLength)) {
            count(pair.engine.counters.withoutReceive);
        } else {
            deliver(packet, envelope, payload);
        }
    }

    private void deliver(Packet packet, Envelope envelope, MemorySegment payload) {
        boolean hasImmediate = packet.has(Opcodes.IMMEDIATE);
        int start = HEADER_BYTES - envelope.ipHeaderBytes();
        envelope.write(header.bytes(), start, OVERHEAD + (hasImmediate ? 4 : 0) + ((packet.payloadLength + 3) & -4));
        envelope.addChecksum(header.bytes(), start);
        if (!receiver.place(0, header.segment(), 0, HEADER_BYTES)
                || !receiver.place(HEADER_BYTES, payload, packet.payloadOffset, packet.payloadLength)) {
            receiver.fail(Status.LOC_PROT_ERR);
            return;
        }
        receiver.completeDatagram(
                hasImmediate ? WorkCompletion.IMMEDIATE : 0,
                packet.payloadLength,
                packet.immediate,
                (packet.flags & Packet.SOLICITED) != 0,
                packet.source,
                Peer.lidOf(envelope.sourcePort),
                0);
    }
}

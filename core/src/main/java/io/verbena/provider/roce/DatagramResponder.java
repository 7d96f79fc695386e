package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;

import io.verbena.base.Status;
import io.verbena.provider.soft.ReceiveFiller;
import io.verbena.provider.spi.WorkCompletion;
import java.lang.foreign.MemorySegment;

/** The receiving half of a UD queue pair. A receive begins with the IPv6 header, or 20 zeros and the IPv4 header. */
final class DatagramResponder implements Responder {
    private static final int HEADER_BYTES = ReceiveFiller.DATAGRAM_HEADER_BYTES;
    /** The bytes of the BTH, the DETH and the ICRC. */
    private static final int OVERHEAD = 24;

    private final PacketBuffer header = PacketBuffer.allocate(HEADER_BYTES + IpUdpHeader.UDP_HEADER_BYTES);
    private final RoceQueuePair pair;
    private final ReceiveFiller receiver;

    DatagramResponder(RoceQueuePair pair) {
        this.pair = pair;
        this.receiver = pair.receiver;
    }

    @Override
    public void onRequest(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        if (packet.queueKey != pair.settings().queueKey()) {
            count(pair.engine.counters.forbidden);
        } else if (!receiver.claimIfFits(HEADER_BYTES + packet.payloadLength)) {
            count(pair.engine.counters.noReceive);
        } else {
            deliver(packet, ipHeader, payload);
        }
    }

    private void deliver(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        boolean hasImmediate = packet.has(BthOpcodes.IMMEDIATE);
        int start = HEADER_BYTES - ipHeader.ipHeaderBytes();
        ipHeader.write(header.bytes(), start, OVERHEAD + (hasImmediate ? 4 : 0) + ((packet.payloadLength + 3) & -4));
        ipHeader.addChecksum(header.bytes(), start);
        if (!receiver.place(0, header.segment(), 0, HEADER_BYTES)
                || !receiver.place(HEADER_BYTES, payload, packet.payloadOffset, packet.payloadLength)) {
            receiver.fail(Status.LOC_PROT_ERR);
            return;
        }
        receiver.completeDatagram(
                hasImmediate ? WorkCompletion.IMMEDIATE : 0,
                packet.payloadLength,
                packet.immediate,
                (packet.flags & PacketHeaders.SOLICITED) != 0,
                packet.sourceQueuePair,
                RoceAddressHandle.lidOf(ipHeader.sourcePort),
                0);
    }
}

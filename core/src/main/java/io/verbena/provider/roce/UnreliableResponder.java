package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;

import java.lang.foreign.MemorySegment;

/** The receiving half of a UC queue pair. A gap drops the rest of its message. A first packet may have any PSN. */
final class UnreliableResponder implements Responder {
    private final RoceCounters counters;
    private final MessageAssembler assembler;
    private int expectedPsn;

    UnreliableResponder(RoceQueuePair pair, RoceQueuePair.Connection connection) {
        counters = pair.engine.counters;
        assembler = new MessageAssembler(pair, connection.mtu());
    }

    @Override
    public void onRequest(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        if (packet.has(BthOpcodes.FIRST) || packet.psn != expectedPsn) assembler.abandon();
        expectedPsn = (packet.psn + 1) & PacketHeaders.PSN_MASK;
        if (!packet.has(BthOpcodes.FIRST) && !assembler.isMidMessage()) {
            count(counters.outOfOrder);
            return;
        }
        MessageAssembler.Outcome outcome = assembler.place(packet, payload);
        if (outcome == MessageAssembler.Outcome.PLACED) return;
        assembler.abandon();
        count(outcome == MessageAssembler.Outcome.NO_RECEIVE ? counters.noReceive : counters.forbidden);
    }
}

package io.verbena.roce;

import static io.verbena.roce.RoceCounters.count;

import java.lang.foreign.MemorySegment;

/** The receiving half of a UC queue pair. After a gap it drops the rest of the message; a first packet may have any PSN. */
final class UnreliableResponder implements Responder {
    private final RoceCounters counters;
    private final Assembler assembler;
    private int expectedPsn;

    UnreliableResponder(RoceQueuePair pair, RoceQueuePair.Connection connection) {
        counters = pair.engine.counters;
        assembler = new Assembler(pair, connection.mtu());
    }

    @Override
    public void onRequest(Packet packet, Envelope envelope, MemorySegment payload) {
        if (packet.has(Opcodes.FIRST) || packet.psn != expectedPsn) assembler.abandon();
        expectedPsn = (packet.psn + 1) & Packet.PSN_MASK;
        if (!packet.has(Opcodes.FIRST) && !assembler.isMidMessage()) {
            count(counters.outOfOrder);
            return;
        }
        Assembler.Outcome outcome = assembler.place(packet, payload);
        if (outcome == Assembler.Outcome.PLACED) return;
        assembler.abandon();
        count(outcome == Assembler.Outcome.NO_RECEIVE ? counters.withoutReceive : counters.forbidden);
    }
}

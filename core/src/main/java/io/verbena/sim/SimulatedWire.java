package io.verbena.sim;

import io.verbena.base.Gid;
import io.verbena.roce.Envelope;
import io.verbena.roce.Frames;
import io.verbena.roce.Packet;
import io.verbena.roce.Peer;
import io.verbena.roce.Wire;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A device's link to the simulated network, and its buffer of packets that have arrived. */
final class SimulatedWire extends Wire {
    private static final int BUFFERED_PACKETS = 4096;

    @Nullable
    SimulatedDevice owner;
    /** When the link will have sent all that it has been given, outwards and inwards. */
    long outwardFreeAt;

    long inwardFreeAt;

    private final ArrayDeque<SimulatedPacket> arrived = new ArrayDeque<>();
    private final Frames incoming = Frames.allocate(Packet.MAX_BYTES);
    private final Network network;

    SimulatedWire(Network network, Gid gid) {
        super(gid, Peer.ROCE_PORT);
        this.network = network;
    }

    static Envelope envelopeOf(SimulatedPacket packet) {
        var envelope = new Envelope();
        envelope.setSource(packet.source.wire.gid, Peer.ROCE_PORT);
        envelope.setTarget(packet.target.wire.gid, Peer.ROCE_PORT);
        envelope.trafficClass = packet.trafficClass;
        envelope.hopLimit = packet.hopLimit;
        return envelope;
    }

    void enqueue(SimulatedPacket packet) {
        if (arrived.size() < BUFFERED_PACKETS) arrived.add(packet);
        else network.overflowed.incrementAndGet();
    }

    @Override
    protected int maxPacketsPerRun() {
        return 1;
    }

    @Override
    protected int transmit(Run[] batch, int count) {
        if (owner == null || owner.isDown()) return count;
        for (int i = 0; i < count; i++) {
            byte[] bytes = new byte[batch[i].bytes];
            outgoing.bytes().get(batch[i].offset, bytes);
            network.send(owner, batch[i].peer, bytes);
        }
        return 0;
    }

    @Override
    public int receive(Sink sink) {
        int count = 0;
        for (; !arrived.isEmpty(); count++) {
            SimulatedPacket packet = arrived.remove();
            incoming.bytes().put(0, packet.bytes);
            sink.onPacket(envelopeOf(packet), incoming, 0, packet.bytes.length);
        }
        return count;
    }
}

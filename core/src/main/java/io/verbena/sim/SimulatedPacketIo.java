package io.verbena.sim;

import io.verbena.base.Gid;
import io.verbena.provider.roce.IpUdpHeader;
import io.verbena.provider.roce.PacketBuffer;
import io.verbena.provider.roce.PacketHeaders;
import io.verbena.provider.roce.PacketIo;
import io.verbena.provider.roce.RoceAddressHandle;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A device's link to the simulated network, and its buffer of packets that have arrived. */
final class SimulatedPacketIo extends PacketIo {
    private static final int BUFFERED_PACKETS = 4096;

    @Nullable
    SimulatedDevice owner;
    /** The times at which the link will have finished sending its queued packets, from the device and to the device. */
    long egressFreeAt;

    long ingressFreeAt;

    private final ArrayDeque<SimulatedPacket> arrived = new ArrayDeque<>();
    private final PacketBuffer incoming = PacketBuffer.allocate(PacketHeaders.MAX_BYTES);
    private final SimulatedNetwork network;

    SimulatedPacketIo(SimulatedNetwork network, Gid gid) {
        super(gid, RoceAddressHandle.ROCE_PORT);
        this.network = network;
    }

    static IpUdpHeader ipHeaderOf(SimulatedPacket packet) {
        var ipHeader = new IpUdpHeader();
        ipHeader.setSource(packet.source.packetIo.gid, packet.source.packetIo.port);
        ipHeader.setTarget(packet.target.packetIo.gid, packet.target.packetIo.port);
        ipHeader.trafficClass = packet.trafficClass;
        ipHeader.hopLimit = packet.hopLimit;
        return ipHeader;
    }

    void enqueue(SimulatedPacket packet) {
        if (arrived.size() < BUFFERED_PACKETS) arrived.add(packet);
        else network.overflowed.incrementAndGet();
    }

    @Override
    protected int maxPacketsPerBatch() {
        return 1;
    }

    @Override
    protected int transmit(GsoBatch[] batches, int count) {
        if (owner == null || owner.isDown()) return count;
        for (int i = 0; i < count; i++) {
            byte[] bytes = new byte[batches[i].bytes];
            outgoing.bytes().get(batches[i].offset, bytes);
            network.send(owner, batches[i].peer, bytes);
        }
        return 0;
    }

    @Override
    public int receive(Sink sink) {
        int count = 0;
        for (; !arrived.isEmpty(); count++) {
            SimulatedPacket packet = arrived.remove();
            incoming.bytes().put(0, packet.bytes);
            sink.onPacket(ipHeaderOf(packet), incoming, 0, packet.bytes.length);
        }
        return count;
    }
}

package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.Gid;
import io.verbena.base.Route;
import io.verbena.provider.cm.CmAgent;
import io.verbena.provider.cm.CmCounters;
import io.verbena.provider.cm.CmLink;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** Queue pair 1, on which the connection managers of RoCE devices exchange their datagrams. The engine's lock guards it. */
final class ManagementQueuePair {
    static final int NUMBER = 1;
    private static final int QUEUE_KEY = 0x8001_0000;

    /**
     * The PSN of a datagram means nothing to a NIC. This one tells that its sender receives on the port that it sends from, while
     * a NIC receives on port 4791 whatever it sends from.
     */
    private static final int PSN_OF_VERBENA = 0x56_5242;

    final CmAgent agent;
    private final RoceEngine engine;

    /** A peer answers on the UDP port that its LID stands for. */
    private record Link(ManagementQueuePair pair, Gid gid, int lid) implements CmLink {
        @Override
        public boolean isAt(InetAddress address) {
            return Gid.of(address).equals(gid);
        }

        @Override
        public boolean isReliable() {
            return false;
        }

        @Override
        public void send(byte[] message) {
            pair.send(
                    RoceAddressHandle.of(Route.builder()
                            .destinationGid(gid)
                            .destinationLid(lid)
                            .build()),
                    message);
        }
    }

    ManagementQueuePair(RoceEngine engine, RoceDevice device) {
        this.engine = engine;
        this.agent =
                new CmAgent(device.random(), () -> device.ports().getFirst(), new CmCounters(device.counterRegistry));
    }

    CmLink linkTo(Gid peer) {
        return new Link(this, peer, 0);
    }

    void onPacket(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        if (packet.opcode != BthOpcodes.UD_SEND_ONLY || packet.queueKey != QUEUE_KEY) {
            count(engine.counters.forbidden);
            return;
        }
        var sender = new Link(
                this,
                Gid.of(ipHeader.sourceHigh, ipHeader.sourceLow),
                packet.psn == PSN_OF_VERBENA ? RoceAddressHandle.lidOf(ipHeader.sourcePort) : 0);
        agent.onMessage(
                sender,
                payload.asSlice(packet.payloadOffset, packet.payloadLength).toArray(JAVA_BYTE),
                engine.now());
    }

    /** A datagram leaves alone, so that a peer to which there is no route takes no other packets with it. */
    private void send(RoceAddressHandle peer, byte[] message) {
        engine.flush();
        PacketHeaders packet = engine.out.begin(BthOpcodes.UD_SEND_ONLY, NUMBER, PSN_OF_VERBENA);
        packet.queueKey = QUEUE_KEY;
        packet.sourceQueuePair = NUMBER;
        packet.payloadLength = message.length;
        engine.writeHeaders();
        MemorySegment.copy(message, 0, engine.payload(), JAVA_BYTE, packet.payloadOffset, message.length);
        engine.sendWhole(peer);
        engine.flush();
    }
}

package io.verbena.provider.roce;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Gid;
import io.verbena.provider.cm.CmMessage;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import org.junit.jupiter.api.Test;

class ManagementQueuePairTest {
    /** Broadcom's driver sends every management datagram from this port, which could also be a udp device's. */
    private static final int BROADCOM_PORT = 0x8CD1;

    @Test
    void aNicIsAnsweredOnTheRocePortWhateverPortItSendsFrom() throws IOException {
        String own = Testbed.privateLoopbackAddress(20);
        String nic = Testbed.privateLoopbackAddress(21);
        PacketBuffer buffer = PacketBuffer.allocate(PacketHeaders.MAX_BYTES);
        PacketHeaders packet = new PacketHeaders().begin(BthOpcodes.UD_SEND_ONLY, 1, 7);
        packet.queueKey = 0x8001_0000;
        packet.sourceQueuePair = 1;
        packet.payloadLength = CmMessage.BYTES;
        int length = packet.write(buffer.bytes(), 0);
        // It is a DREQ for a connection that does not exist, which always gets a DREP.
        buffer.bytes()
                .putInt(packet.payloadOffset, 0x0107_0203)
                .putChar(packet.payloadOffset + 16, (char) 0x15)
                .putInt(packet.payloadOffset + 24, 99);
        var ipHeader = new IpUdpHeader();
        ipHeader.setSource(Gid.parse(nic), BROADCOM_PORT);
        ipHeader.setTarget(Gid.parse(own), RoceAddressHandle.ROCE_PORT);
        new Icrc().write(ipHeader, buffer, 0, length);

        try (Device device = Device.open("udp:" + own);
                var receiver = new ScriptedPeer(nic, device);
                var sender = new DatagramSocket(new InetSocketAddress(nic, BROADCOM_PORT))) {
            sender.send(new DatagramPacket(
                    buffer.segment().toArray(JAVA_BYTE),
                    length,
                    new InetSocketAddress(own, RoceAddressHandle.ROCE_PORT)));

            ByteBuffer answer = ByteBuffer.wrap(receiver.receiveBytes());
            assertThat((int) answer.getChar(packet.payloadOffset + 16)).isEqualTo(0x16);
            assertThat(answer.getInt(packet.payloadOffset + 28)).isEqualTo(99);
        }
    }
}

package io.verbena.provider.roce;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Gid;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.Port;
import io.verbena.base.QueuePairType;
import io.verbena.conformance.Host;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** A plain UDP socket on loopback through which a test sends valid or invalid RoCEv2 packets. */
final class ScriptedPeer implements AutoCloseable {
    static final int QUEUE_PAIR = 0x42;
    static final int MTU = 256;

    private final PacketBuffer buffer = PacketBuffer.allocate(PacketHeaders.MAX_BYTES);
    private final DatagramSocket socket;
    private final IpUdpHeader ipHeader = new IpUdpHeader();
    private final InetSocketAddress target;

    /** Each peer needs an address of its own, so that the RoCE port is free. */
    ScriptedPeer(String address, Device device) throws IOException {
        Port port = device.ports().getFirst();
        target = new InetSocketAddress(
                port.gids().getFirst().gid().toInetAddress(),
                port.lid() == 0 ? RoceAddressHandle.ROCE_PORT : port.lid());
        socket = new DatagramSocket(new InetSocketAddress(address, RoceAddressHandle.ROCE_PORT));
        socket.setReceiveBufferSize(4 << 20);
        ipHeader.setSource(Gid.parse(address), RoceAddressHandle.ROCE_PORT);
        ipHeader.setTarget(port.gids().getFirst().gid(), target.getPort());
    }

    QueuePairAddress address(QueuePairType type) {
        return QueuePairAddress.builder(type, LinkLayer.ETHERNET)
                .gid(Gid.of(socket.getLocalAddress()))
                .number(QUEUE_PAIR)
                .mtu(Mtu.of(MTU))
                .build();
    }

    /** Encodes the packet with a payload of all ones and a correct ICRC. */
    byte[] encode(PacketHeaders packet) {
        return encode(packet, 0);
    }

    byte[] encode(PacketHeaders packet, int identification) {
        ipHeader.identification = identification;
        int length = packet.write(buffer.bytes(), 0);
        buffer.segment().asSlice(packet.payloadOffset, packet.payloadLength).fill((byte) -1);
        new Icrc().write(ipHeader, buffer, 0, length);
        return buffer.segment().asSlice(0, length).toArray(JAVA_BYTE);
    }

    void send(PacketHeaders packet) throws IOException {
        send(encode(packet));
    }

    void send(byte[] bytes) throws IOException {
        socket.send(new DatagramPacket(bytes, bytes.length, target));
    }

    byte[] receiveBytes() throws IOException {
        var datagram = new DatagramPacket(new byte[PacketHeaders.MAX_BYTES], PacketHeaders.MAX_BYTES);
        socket.setSoTimeout((int) Host.PATIENCE.toMillis());
        socket.receive(datagram);
        return Arrays.copyOf(datagram.getData(), datagram.getLength());
    }

    PacketHeaders receive() throws IOException {
        byte[] bytes = receiveBytes();
        var packet = new PacketHeaders();
        assertThat(packet.read(ByteBuffer.wrap(bytes), 0, bytes.length)).isTrue();
        return packet;
    }

    @Override
    public void close() {
        socket.close();
    }
}

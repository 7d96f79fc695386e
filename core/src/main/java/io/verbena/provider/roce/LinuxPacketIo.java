package io.verbena.provider.roce;

import io.verbena.internal.linux.DatagramBatch;
import io.verbena.internal.linux.Epoll;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.linux.UdpSocket;
import java.net.InetSocketAddress;

/** Packet I/O on Linux: many batches in one system call, with segmentation and receive offload if available. */
final class LinuxPacketIo extends SocketPacketIo {
    private static final int RECEIVE_SLOTS = 16;

    private static final int SLOT_BYTES = 64 * 1024;

    private final PacketBuffer incoming = PacketBuffer.allocate(RECEIVE_SLOTS * SLOT_BYTES);
    private final IpUdpHeader ipHeader = new IpUdpHeader();
    private final UdpSocket socket;
    private final Epoll epoll;
    private final DatagramBatch sending;
    private final DatagramBatch receiving;
    private boolean isWatching;
    private boolean wasIdle;

    private LinuxPacketIo(InetSocketAddress address, UdpSocket socket, Epoll epoll) {
        super(address);
        this.socket = socket;
        this.epoll = epoll;
        this.sending = socket.newBatch(MAX_BATCHES);
        this.receiving = socket.newBatch(RECEIVE_SLOTS);
        for (int slot = 0; slot < RECEIVE_SLOTS; slot++) {
            receiving.prepareToReceive(slot, incoming.segment().address() + (long) slot * SLOT_BYTES, SLOT_BYTES);
        }
        ipHeader.setTarget(gid, port);
    }

    static LinuxPacketIo open(InetSocketAddress address) {
        UdpSocket socket = UdpSocket.bind(address, BUFFER_BYTES);
        try {
            return new LinuxPacketIo(address, socket, new Epoll());
        } catch (SystemCallException failure) {
            socket.close();
            throw failure;
        }
    }

    @Override
    protected int maxPacketsPerBatch() {
        return socket.canSegment() ? MAX_PACKETS_PER_BATCH : 1;
    }

    @Override
    protected int transmit(GsoBatch[] batches, int count) {
        for (int i = 0; i < count; i++) {
            GsoBatch batch = batches[i];
            RoceAddressHandle peer = batch.peer;
            sending.prepareToSend(
                    i,
                    outgoing.segment().address() + batch.offset,
                    batch.bytes,
                    peer.gid().high(),
                    peer.gid().low(),
                    peer.port());
            sending.setSendOptions(i, batch.packets > 1 ? batch.packetBytes : 0, peer.trafficClass(), peer.hopLimit());
        }
        int dropped = 0;
        for (int next = 0; next < count; ) {
            int sent = socket.send(sending, next, count - next);
            if (sent <= 0) dropped += batches[next].packets;
            if (sent == UdpSocket.TOO_LONG) batches[next].peer.wasRefusedAsTooLong = true;
            next += Math.max(1, sent);
        }
        return dropped;
    }

    @Override
    public int receive(Sink sink) {
        int packets = 0;
        // The first datagram after an idle poll is probably alone, and should not wait while the kernel looks for more.
        int count = socket.receive(receiving, wasIdle ? 1 : RECEIVE_SLOTS);
        wasIdle = count == 0;
        for (int slot = 0; slot < count; slot++) {
            DatagramBatch.ReceiveInfo arrival = receiving.take(slot);
            ipHeader.sourceHigh = arrival.sourceHigh;
            ipHeader.sourceLow = arrival.sourceLow;
            ipHeader.sourcePort = arrival.sourcePort;
            ipHeader.trafficClass = arrival.trafficClass;
            ipHeader.hopLimit = arrival.hopLimit;
            int done = 0;
            do {
                int length = Math.min(arrival.segmentBytes, arrival.bytes - done);
                sink.onPacket(ipHeader, incoming, slot * SLOT_BYTES + done, length);
                done += length;
                packets++;
            } while (done < arrival.bytes);
        }
        return packets;
    }

    /** The socket is in the epoll set only while it is watched, because membership makes every arrival cost more. */
    @Override
    boolean await(long nanos, boolean watching) {
        if (nanos == 0 && !watching) return false;
        if (watching && !isWatching) epoll.add(socket.number(), Epoll.READABLE);
        if (!watching && isWatching) epoll.remove(socket.number());
        isWatching = watching;
        return epoll.await(nanos) > 0;
    }

    @Override
    void wakeup() {
        epoll.wakeup();
    }

    @Override
    void close() {
        epoll.close();
        socket.close();
    }
}

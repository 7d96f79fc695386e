package io.verbena.provider.roce;

import io.verbena.base.Gid;
import java.net.InetSocketAddress;

/** Packet I/O on a UDP socket, on which the service thread can sleep. */
abstract class SocketPacketIo extends PacketIo {
    /** The size requested for the socket buffers. If the system grants less, the congestion window adapts. */
    static final int BUFFER_BYTES = 4 << 20;

    SocketPacketIo(InetSocketAddress bound) {
        super(Gid.of(bound.getAddress()), bound.getPort());
    }

    /** Sleeps, and wakes for a packet too if {@code watching}. Returns whether one arrived. One thread only. */
    abstract boolean await(long nanos, boolean watching);

    abstract void wakeup();

    abstract void close();
}

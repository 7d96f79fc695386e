package io.verbena.provider.roce;

import io.verbena.base.Gid;
import java.net.InetSocketAddress;

/** A wire that is a UDP socket, on which the service thread can sleep. */
abstract class SocketPacketIo extends PacketIo {
    /** What the socket buffers should hold. The system may grant less, which the window then adapts to. */
    static final int BUFFER_BYTES = 4 << 20;

    SocketPacketIo(InetSocketAddress bound) {
        super(Gid.of(bound.getAddress()), bound.getPort());
    }

    /** Sleeps, also on the socket if {@code watching}. Returns whether a packet has come. One thread only. */
    abstract boolean await(long nanos, boolean watching);

    abstract void wakeup();

    abstract void close();
}

package io.verbena.multirail;

import io.verbena.base.QueuePairType;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Sends a rail's control datagrams, and gives the rail its data queue pairs. */
abstract sealed class RailHandshake permits DatagramRailHandshake, TcpRailHandshake {
    static final DataQueuePair[] NONE = {};

    final Rail rail;
    final boolean isCaller;

    /** The MTU that both ends have. A probe fills a packet, because some paths drop only full packets. */
    final int mtu;

    DataQueuePair[] dataPairs = NONE;

    /** The number of the caller's offer that has led to the data queue pairs. */
    int epoch;

    boolean hasAnswered;
    long silentNanos;

    /** Why the rail last lost its data queue pairs, or got none. */
    @Nullable
    String problem;

    /** Whether the peer has ever declined an offer. */
    boolean wasDeclined;

    RailHandshake(Rail rail, int mtu) {
        this.rail = rail;
        this.isCaller = rail.channel.isCaller;
        this.mtu = mtu;
    }

    /** Returns null for the rail on TCP. */
    @Nullable
    RailControl control() {
        return null;
    }

    /** The rail's control can now send what it has had to drop. */
    void onControlOpened() {}

    /** Returns the memory in which datagrams are written. */
    abstract MemorySegment memory();

    int maxDatagramBytes() {
        return mtu;
    }

    /** Returns false while a datagram would be dropped, and nothing would have it sent again. */
    boolean hasRoom() {
        return true;
    }

    /** Writes a header, and returns where in {@link #memory} the datagram begins. */
    abstract long beginDatagram(int kind, int flags, int word);

    final long writeHeader(long at, int kind, int flags, int word) {
        MultirailProtocol.writeHeader(memory(), at, kind, rail.id, flags, word, rail.channel.peerId());
        return at;
    }

    abstract void sendDatagram(long at, long bytes);

    /** At the caller: the rail has been chosen, and is to get queue pairs of this type. */
    abstract void offer(QueuePairType type);

    abstract void probe();

    /** @param source the number of the queue pair that sent the probe */
    abstract void onProbe(int source, MemorySegment probe);

    /** The peer is known to have connected its queue pairs. */
    abstract void establish();

    /** Drops the rail. The caller offers new queue pairs with its next probe. */
    void onBroken(String why) {
        problem = why;
        rail.drop();
        closeDataPairs();
    }

    abstract void closeDataPairs();

    /** The channel has ended. No device may touch its buffers any more, but datagrams should still pass. */
    void stop() {
        closeDataPairs();
    }

    abstract void close();
}

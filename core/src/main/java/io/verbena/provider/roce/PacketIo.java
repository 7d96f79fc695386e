package io.verbena.provider.roce;

import io.verbena.base.Gid;
import java.util.stream.Stream;

/** Sends and receives an engine's packets. Outgoing packets are collected in {@link GsoBatch}es until a flush. */
public abstract class PacketIo {
    protected static final int MAX_BATCHES = 64;

    /** Linux's limit for segmentation offload. It also bounds the IPv4 identifications that Verbena uses. */
    static final int MAX_PACKETS_PER_BATCH = 64;

    private static final int CAPACITY = 128 * 1024;
    private static final int FLUSH_BYTES = 48 * 1024;
    private static final int MAX_BATCH_BYTES = 65_000;

    /** Handles a received packet, whose bytes are valid only during the call. */
    public interface Sink {
        void onPacket(IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length);
    }

    /** Packets of one size to one peer, which segmentation offload (GSO) can send as one. The last may be shorter. */
    protected static final class GsoBatch {
        public RoceAddressHandle peer = new RoceAddressHandle(Gid.ZERO, 0, 0, 0);
        public int offset;
        public int bytes;
        public int packetBytes;
        public int packets;

        private GsoBatch() {}
    }

    // Only a simulated device ever changes these two.
    public Gid gid;
    public int port;
    public final PacketBuffer outgoing = PacketBuffer.allocate(CAPACITY);

    private final GsoBatch[] batches =
            Stream.generate(GsoBatch::new).limit(MAX_BATCHES).toArray(GsoBatch[]::new);
    private int batchCount;
    private int end;

    protected PacketIo(Gid gid, int port) {
        this.gid = gid;
        this.port = port;
    }

    /** Returns 1 if segmentation offload is not available. */
    protected abstract int maxPacketsPerBatch();

    /** Sends without blocking, and returns how many packets had to be dropped. */
    protected abstract int transmit(GsoBatch[] batches, int count);

    /** Passes some of the received packets to the sink, without blocking. Returns how many it passed. */
    public abstract int receive(Sink sink);

    /**
     * Whether the packets should leave before another is written at {@link #nextOffset}. They leave as soon as they fill
     * a batch, while they are still in the processor's cache, and so that the peer can work on them meanwhile.
     */
    final boolean isFlushDue() {
        return batchCount == MAX_BATCHES
                || end + PacketHeaders.MAX_BYTES > CAPACITY
                || (end >= FLUSH_BYTES && !isBatchOpen());
    }

    final int nextOffset() {
        return end;
    }

    /** Adds the packet at the next offset. Returns its IPv4 identification: GSO numbers a batch's packets from 0. */
    @SuppressWarnings("ReferenceEquality")
    final int add(RoceAddressHandle peer, int length) {
        GsoBatch batch = batches[Math.max(0, batchCount - 1)];
        boolean continuesBatch =
                batchCount > 0 && batch.peer == peer && length <= batch.packetBytes && takes(batch, length);
        if (!continuesBatch) {
            batch = batches[batchCount++];
            if (batch.peer != peer) batch.peer = peer;
            batch.offset = end;
            batch.packetBytes = length;
            batch.bytes = 0;
            batch.packets = 0;
        }
        batch.bytes += length;
        end += length;
        return batch.packets++;
    }

    private boolean takes(GsoBatch batch, int length) {
        return batch.bytes == batch.packets * batch.packetBytes
                && batch.packets < maxPacketsPerBatch()
                && batch.bytes + length <= MAX_BATCH_BYTES;
    }

    /** Whether the last batch has room for another packet like its others. */
    final boolean isBatchOpen() {
        return batchCount > 0 && takes(batches[batchCount - 1], batches[batchCount - 1].packetBytes);
    }

    /** Returns how many packets were dropped. */
    final int flush() {
        int count = batchCount;
        batchCount = 0;
        end = 0;
        return count == 0 ? 0 : transmit(batches, count);
    }
}

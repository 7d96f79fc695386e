package io.verbena.provider.roce;

import io.verbena.base.Gid;
import java.util.stream.Stream;

/**
 * What carries an engine's packets. Outgoing ones gather here until a flush, in <em>runs</em>: packets of one size to one
 * peer, of which the last may be shorter, and which one system call can hand to segmentation offload.
 */
public abstract class PacketIo {
    protected static final int MAX_RUNS = 64;

    /** Linux's limit for segmentation offload. It also bounds the IPv4 identifications that Verbena uses. */
    static final int MAX_PACKETS_PER_RUN = 64;

    private static final int CAPACITY = 256 * 1024;
    private static final int MAX_RUN_BYTES = 65_000;

    /** Takes an arriving packet, which is valid only during the call. */
    public interface Sink {
        void onPacket(IpUdpHeader envelope, PacketBuffer frames, int offset, int length);
    }

    /** Reused. */
    protected static final class Run {
        public RoceAddressHandle peer = new RoceAddressHandle(Gid.ZERO, 0, 0, 0);
        public int offset;
        public int bytes;
        public int packetBytes;
        public int packets;

        private Run() {}
    }

    public final Gid gid;
    public final int port;
    public final PacketBuffer outgoing = PacketBuffer.allocate(CAPACITY);

    private final Run[] runs = Stream.generate(Run::new).limit(MAX_RUNS).toArray(Run[]::new);
    private int runCount;
    private int end;

    protected PacketIo(Gid gid, int port) {
        this.gid = gid;
        this.port = port;
    }

    /** 1 without segmentation offload. */
    protected abstract int maxPacketsPerRun();

    /** Sends without blocking, and returns how many packets had to be dropped. */
    protected abstract int transmit(Run[] batch, int count);

    /** Hands over some of the packets that have come, without blocking. Returns how many. */
    public abstract int receive(Sink sink);

    /** Whether another packet fits before a flush. It goes at {@link #nextOffset}. */
    final boolean hasRoom() {
        return runCount < MAX_RUNS && end + PacketHeaders.MAX_BYTES <= CAPACITY;
    }

    final int nextOffset() {
        return end;
    }

    /** Adds the packet at the next offset. Returns its IPv4 identification: offload numbers a run's packets from 0. */
    @SuppressWarnings("ReferenceEquality")
    final int add(RoceAddressHandle peer, int length) {
        Run run = runs[Math.max(0, runCount - 1)];
        boolean continuesRun = runCount > 0
                && run.peer == peer
                && length <= run.packetBytes
                && run.bytes == run.packets * run.packetBytes
                && run.packets < maxPacketsPerRun()
                && run.bytes + length <= MAX_RUN_BYTES;
        if (!continuesRun) {
            run = runs[runCount++];
            if (run.peer != peer) run.peer = peer;
            run.offset = end;
            run.packetBytes = length;
            run.bytes = 0;
            run.packets = 0;
        }
        run.bytes += length;
        end += length;
        return run.packets++;
    }

    /** Returns how many packets were dropped. */
    final int flush() {
        int count = runCount;
        runCount = 0;
        end = 0;
        return count == 0 ? 0 : transmit(runs, count);
    }
}

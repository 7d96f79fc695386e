package io.verbena.multirail;

/** The size of a rail's chunks. UC drops a whole chunk with one packet, so it halves while many are lost. */
final class ChunkSizer {
    private static final int LOSSES_TO_JUDGE = 8;
    private static final int CHUNKS_TO_JUDGE = 256;

    /** That many losses among fewer chunks than this are too many. */
    private static final int TOLERABLE_CHUNKS = 64;

    private final int least;
    private final int most;
    private int bytes;
    private int chunks;
    private int losses;

    ChunkSizer(int mtu, int chunkBytes) {
        most = Math.min(chunkBytes, mtu * MultirailProtocol.MAX_PACKETS_PER_CHUNK);
        least = Math.min(most, mtu);
        bytes = most;
    }

    int bytes() {
        return bytes;
    }

    /** The fate of a chunk's first sending, which was cut at this grain. Those from before a halving say nothing new. */
    void onOutcome(int grain, boolean isLost) {
        if (grain > bytes) return;
        chunks++;
        if (isLost) losses++;
        if (losses < LOSSES_TO_JUDGE && chunks < CHUNKS_TO_JUDGE) return;
        if (chunks < TOLERABLE_CHUNKS) bytes = Math.max(least, bytes / 2);
        else if (losses < LOSSES_TO_JUDGE) bytes = Math.min(most, 2 * bytes);
        chunks = losses = 0;
    }
}

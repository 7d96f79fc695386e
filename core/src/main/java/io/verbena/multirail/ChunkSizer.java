package io.verbena.multirail;

/** The size of a rail's chunks. UC drops a whole chunk with one packet, so it halves while many are lost. */
final class ChunkSizer {
    private static final int LOSSES_PER_SAMPLE = 8;
    private static final int CHUNKS_PER_SAMPLE = 256;

    /** That many losses among fewer chunks than this are too many. */
    private static final int MIN_CHUNKS_PER_SAMPLE = 64;

    private final int minBytes;
    private final int maxBytes;
    private int bytes;
    private int chunks;
    private int losses;

    ChunkSizer(int mtu, int chunkBytes) {
        maxBytes = Math.min(chunkBytes, mtu * MultirailProtocol.MAX_PACKETS_PER_CHUNK);
        minBytes = Math.min(maxBytes, mtu);
        bytes = maxBytes;
    }

    int bytes() {
        return bytes;
    }

    /** The fate of a chunk's first sending, which was cut at this grain. Those from before a halving say nothing new. */
    void onOutcome(int sizeLimit, boolean isLost) {
        if (sizeLimit > bytes) return;
        chunks++;
        if (isLost) losses++;
        if (losses < LOSSES_PER_SAMPLE && chunks < CHUNKS_PER_SAMPLE) return;
        if (chunks < MIN_CHUNKS_PER_SAMPLE) bytes = Math.max(minBytes, bytes / 2);
        else if (losses < LOSSES_PER_SAMPLE) bytes = Math.min(maxBytes, 2 * bytes);
        chunks = losses = 0;
    }
}

package io.verbena.multirail;

/** Adapts a rail's chunk size. UC drops a whole chunk with one packet, so the size halves while many are lost. */
final class ChunkSizer {
    private static final int LOSSES_PER_SAMPLE = 8;
    private static final int CHUNKS_PER_SAMPLE = 256;

    /** A sample that reaches its losses in fewer chunks than this halves the size. */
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

    /** Counts a chunk's first transmission. It ignores a chunk that was cut before the last halving. */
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

package io.verbena.multirail;

/** Adapts a rail's chunk size. UC drops a whole chunk with one packet, so the size halves while many are lost. */
final class ChunkSizer {
    /** A NIC's link is what limits it, so few chunks should be sent twice. */
    static final int CHUNKS_PER_LOSS_ON_NIC = 8;

    /** On {@code udp} the sender's processor is the limit, and each chunk costs it about as much as three packets. */
    static final int CHUNKS_PER_LOSS_ON_UDP = 5;

    private static final int LOSSES_PER_SAMPLE = 12;

    /** A sample that reaches its losses in fewer chunks than this halves the size. */
    private final int minChunksPerSample;

    private final int minBytes;
    private final int maxBytes;
    private int bytes;
    private int chunks;
    private int losses;

    /** @param chunksPerLoss the size halves while more than one in this many chunks is lost */
    ChunkSizer(int mtu, int chunkBytes, int chunksPerLoss) {
        minChunksPerSample = LOSSES_PER_SAMPLE * chunksPerLoss;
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
        // Twice the size loses twice as often, so the size doubles only well below the limit.
        if (losses < LOSSES_PER_SAMPLE && chunks < 3 * minChunksPerSample) return;
        if (chunks < minChunksPerSample) bytes = Math.max(minBytes, bytes / 2);
        else if (losses < LOSSES_PER_SAMPLE) bytes = Math.min(maxBytes, 2 * bytes);
        chunks = losses = 0;
    }
}

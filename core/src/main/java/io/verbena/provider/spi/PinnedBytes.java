package io.verbena.provider.spi;

import io.verbena.base.QueueSizes;
import io.verbena.internal.util.PowersOfTwo;

/** How much memory a NIC pins for each kind of object. The figures are those of ConnectX, which pins the most. */
public final class PinnedBytes {
    private static final long PAGE_BYTES = 4096;
    private static final int BLOCK_BYTES = 64;
    private static final int PIECE_BYTES = 16;
    private static final int SEND_OVERHEAD_BYTES = 192;

    private PinnedBytes() {}

    public static long ofRegion(long address, long bytes) {
        return wholePages(address % PAGE_BYTES + bytes);
    }

    public static long ofCompletionQueue(int capacity) {
        return ofRing(capacity + 1, BLOCK_BYTES);
    }

    public static long ofSharedReceiveQueue(int depth, int pieces) {
        return ofRing(depth + 1, (pieces + 1) * PIECE_BYTES);
    }

    public static long ofQueuePair(QueueSizes sizes) {
        int sendBytes = SEND_OVERHEAD_BYTES + Math.max(sizes.sendPieces() * PIECE_BYTES, sizes.inlineBytes());
        return ofRing(sizes.sendDepth(), sendBytes) + ofRing(sizes.receiveDepth(), sizes.receivePieces() * PIECE_BYTES);
    }

    private static long ofRing(int entries, int entryBytes) {
        return entries == 0 ? 0 : wholePages((long) PowersOfTwo.atLeast(entries) * PowersOfTwo.atLeast(entryBytes));
    }

    private static long wholePages(long bytes) {
        return Math.ceilDiv(bytes, PAGE_BYTES) * PAGE_BYTES;
    }
}

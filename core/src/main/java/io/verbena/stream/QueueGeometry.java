package io.verbena.stream;

import org.jspecify.annotations.Nullable;

/** The sizes that one end of a stream tells the other. */
record QueueGeometry(long blockBytes, long sendDepth, long receiveDepth) {
    static final int MIN_DEPTH = 16;

    /** The places in each queue that data never takes, so that there is always room for an acknowledgement. */
    static final int SPARE = 3;

    private static final int MIN_BLOCK_BYTES = 1024;

    /** Why no stream can be had with these sizes, if none can. */
    @Nullable
    String objection() {
        if (blockBytes >= MIN_BLOCK_BYTES && sendDepth >= MIN_DEPTH && receiveDepth >= MIN_DEPTH) return null;
        return "blocks of %d bytes and queues of %d and %d are too small"
                .formatted(blockBytes, sendDepth, receiveDepth);
    }

    /** How many messages an end of these sizes may send to {@code receiver} before it needs credits. */
    int windowTo(QueueGeometry receiver) {
        return (int) Math.min(sendDepth, receiver.receiveDepth) - SPARE;
    }
}

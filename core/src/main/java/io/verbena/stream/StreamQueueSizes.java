package io.verbena.stream;

import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeStateMachine;

/** The sizes that one end of a stream tells the other. */
record StreamQueueSizes(long blockBytes, long sendDepth, long receiveDepth) {
    static final int MIN_DEPTH = 16;

    /** The slots in each queue that data never takes, so that there is always room for an acknowledgement. */
    static final int SPARE_SLOTS = 3;

    private static final int MIN_BLOCK_BYTES = 1024;

    // The fields of an offer and an answer.
    private static final int BLOCK_BYTES = HandshakeStateMachine.FIRST_TRANSPORT_FIELD;
    private static final int SEND_DEPTH = BLOCK_BYTES + 1;
    private static final int RECEIVE_DEPTH = BLOCK_BYTES + 2;

    static StreamQueueSizes of(VerbsFrameChannel channel, StreamOptions options) {
        return new StreamQueueSizes(
                options.blockBytes(),
                channel.sizes().sendDepth(),
                channel.sizes().receiveDepth());
    }

    static StreamQueueSizes in(HandshakeFields fields) {
        return new StreamQueueSizes(
                fields.number(BLOCK_BYTES), fields.number(SEND_DEPTH), fields.number(RECEIVE_DEPTH));
    }

    HandshakeFields fields() {
        return HandshakeFields.NONE
                .with(BLOCK_BYTES, blockBytes)
                .with(SEND_DEPTH, sendDepth)
                .with(RECEIVE_DEPTH, receiveDepth);
    }

    /** Throws {@link IllegalArgumentException} if these sizes are too small for a stream. */
    void check() {
        if (blockBytes >= MIN_BLOCK_BYTES && sendDepth >= MIN_DEPTH && receiveDepth >= MIN_DEPTH) return;
        throw new IllegalArgumentException("blocks of %d bytes and queues of %d and %d are too small"
                .formatted(blockBytes, sendDepth, receiveDepth));
    }

    /** Returns how many messages an end of these sizes may send to {@code receiver} before it needs credits back. */
    int windowTo(StreamQueueSizes receiver) {
        return (int) Math.min(sendDepth, receiver.receiveDepth) - SPARE_SLOTS;
    }
}

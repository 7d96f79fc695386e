package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import io.verbena.internal.channel.FrameChannel;
import org.jspecify.annotations.Nullable;

/**
 * Packs a flow's records into frames, and its acknowledgements into the frames' tags. The first few records after a
 * poll are sent at once, for latency. Later records are batched until their frame is full, or until the next poll.
 */
final class FrameWriter extends SendWindow {
    // The tokens that identify this end's requests to the channel.
    static final int NO_TOKEN = 0;
    static final int READ = 1;
    static final int REPLY_FLOW_READ = 2;
    static final int LAST_FRAME = 3;

    private static final int MAX_UNBATCHED_FRAMES = 4;
    /**
     * A frame of a large message's data has this many bytes of records, and then {@link #TRAILER_BYTES}. Together with
     * the tag, that fills packets of equal length at any MTU, which segmentation offload can send in one call.
     */
    private static final int DATA_FRAME_BYTES = 8184;

    private static final int TRAILER_BYTES = 4;
    private static final int MIN_DATA_RECORD_BYTES = 1024;

    final FrameChannel channel;
    final boolean isReplyFlow;
    /** How many records this end has written. */
    long written;
    /** How many of the peer's records this end has consumed. */
    long consumed;

    private final EndpointState shared;
    private final Session session;
    private final int maxSmallBytes;

    /** The writer of the connection's other flow, whose count each tag carries too. */
    private @Nullable FrameWriter otherFlow;
    /** Has a bit set for each control code that waits for room in the channel. */
    private int queuedControls;

    /** The value of {@link #consumed} that the peer was last told. */
    private long reported;

    /** Whether the channel's open frame is this flow's batch. A frame is opened only if the window has room for it. */
    private boolean isBatching;

    private int lastPoll;
    private int sentSincePoll;

    FrameWriter(EndpointState shared, Session session, FrameChannel channel, @Nullable FrameWriter messageFlow) {
        super(shared.loop);
        this.shared = shared;
        this.isReplyFlow = messageFlow != null;
        this.otherFlow = messageFlow;
        if (messageFlow != null) messageFlow.otherFlow = this;
        this.session = session;
        this.channel = channel;
        this.maxSmallBytes = channel.maxSmallFrameBytes();
    }

    int readToken() {
        return isReplyFlow ? REPLY_FLOW_READ : READ;
    }

    /** Returns the size of the DATA record that fills the open frame, or the next frame if little room is left. */
    int dataRecordBytes() {
        int left = isBatching ? DATA_FRAME_BYTES - channel.frameBytes() : DATA_FRAME_BYTES;
        return left >= MIN_DATA_RECORD_BYTES ? left : DATA_FRAME_BYTES;
    }

    /** Returns a record's offset in the channel's buffer, or {@link FrameChannel#NO_ROOM}. {@link #commit} follows. */
    int reserve(int bytes, boolean hasMore) {
        if (!admits(bytes)) return FrameChannel.NO_ROOM;
        if (isBatching) {
            int offset = channel.claim(bytes);
            if (offset >= 0 || !flush()) return offset;
        }
        if (framesLeft() == 0 || (otherFlow != null && !otherFlow.flush())) return FrameChannel.NO_ROOM;
        boolean mayBeSmall = bytes <= maxSmallBytes && hasRoom();
        if (mayBeSmall && !hasMore && maySendAtOnce()) return channel.claimSmall(bytes);
        // When the pool runs low, a peer that consumes nothing gets no more of it, until its next acknowledgement.
        boolean mayUsePool = (!channel.holdsPoolMemory() && hasRoom()) || shared.isStagingBelowQuarters(3);
        int offset = mayUsePool ? channel.claim(bytes) : FrameChannel.NO_ROOM;
        isBatching = offset >= 0;
        if (isBatching) return offset;
        if (mayBeSmall) return channel.claimSmall(bytes);
        if (mayUsePool) shared.readyList.addWhenPoolMayHaveRoom(session);
        return FrameChannel.NO_ROOM;
    }

    void commit(int bytes, boolean hasMore) {
        written++;
        onWritten(bytes);
        channel.append(bytes);
        if (!isBatching) channel.commit(nextTag(bytes), NO_TOKEN, 0);
        else if (hasMore || !maySendAtOnce() || !flush()) shared.readyList.add(session);
    }

    boolean maySendAtOnce() {
        if (lastPoll != shared.pollCount) {
            lastPoll = shared.pollCount;
            sentSincePoll = 0;
        }
        return sentSincePoll < MAX_UNBATCHED_FRAMES;
    }

    /** Returns whether the channel takes another frame or READ. */
    boolean hasRoom() {
        return channel.sendRoom() > 0;
    }

    /** Sends the open frame. Returns false if the channel has no room, which it has again after a completion. */
    boolean flush() {
        if (!isBatching) return true;
        int bytes = channel.frameBytes();
        if (bytes > 0 && !hasRoom()) return false;
        isBatching = false;
        if (bytes == DATA_FRAME_BYTES) {
            int offset = channel.claim(TRAILER_BYTES);
            channel.buffer().set(JAVA_INT_UNALIGNED, offset, 0);
            channel.append(TRAILER_BYTES);
        }
        if (bytes == 0) channel.cancelClaim();
        else channel.commit(nextTag(bytes), NO_TOKEN, 0);
        return true;
    }

    private int nextTag(int bytes) {
        onFrameSent(written, bytes);
        sentSincePoll++;
        return tag(FrameTag.NONE);
    }

    private int tag(int control) {
        reported = consumed;
        FrameWriter other = otherFlow;
        if (other == null) return FrameTag.of(control, consumed);
        other.reported = other.consumed;
        return isReplyFlow
                ? FrameTag.of(control, true, other.consumed, consumed)
                : FrameTag.of(control, false, consumed, other.consumed);
    }

    boolean hasWork() {
        return isBatching || reported != consumed || queuedControls != 0;
    }

    @Override
    boolean trySendControl(int control) {
        if (!hasRoom()) return false;
        sendControl(control);
        return true;
    }

    @Override
    void queueControl(int control) {
        queuedControls |= 1 << control;
        shared.readyList.add(session);
    }

    /**
     * Sends empty frames for the queued control codes, or to acknowledge consumed records that no frame has reported
     * yet. Empty frames need no credit and no memory.
     */
    void acknowledge() {
        for (; queuedControls != 0 && hasRoom(); queuedControls &= queuedControls - 1) {
            sendControl(Integer.numberOfTrailingZeros(queuedControls));
        }
        if (reported != consumed && hasRoom()) sendControl(FrameTag.NONE);
    }

    /** Sends an empty frame with the control code. The caller has checked {@link #hasRoom}. */
    void sendControl(int control) {
        if (control == FrameTag.CLOSED) channel.sendEmpty(tag(control), LAST_FRAME, FrameChannel.SIGNALED);
        else channel.sendEmpty(tag(control), NO_TOKEN, 0);
    }
}

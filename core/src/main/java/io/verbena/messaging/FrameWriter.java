package io.verbena.messaging;

import static io.verbena.internal.channel.FrameChannel.NO_ROOM;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.util.CacheLines;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Packs a flow's records into frames, and its acknowledgements into the frames' tags. The first few records after a
 * poll are sent at once, for latency. Later records are batched until their frame is full, or until the next poll.
 */
abstract class FrameWriter extends SendWindow {
    // The tokens that identify this end's requests to the channel.
    static final int NO_TOKEN = 0;
    static final int READ = 1;
    static final int REPLY_FLOW_READ = 2;
    static final int LAST_FRAME = 3;

    private static final int MAX_UNBATCHED_FRAMES = 4;
    private static final int PREPARED_GROWTH = 4;

    /** A peer that takes longer over a frame is what limits the rate, and a copy into the queue then costs nothing. */
    private static final long ACKNOWLEDGEMENT_WAIT_NANOS = BlockingDriver.SPIN_NANOS > 0 ? 4000 : 0;

    /**
     * A frame of a large message's data has this many bytes of records, and then {@link #TRAILER_BYTES}. Together with
     * the tag, that fills packets of equal length at any MTU, which segmentation offload can send in one call.
     */
    private static final int DATA_FRAME_BYTES = 8184;

    private static final int TRAILER_BYTES = 4;
    private static final int MIN_DATA_RECORD_BYTES = 1024;

    final EndpointState shared;
    final Session session;
    final boolean isReplyFlow;

    /** It is unset until {@link #attach}, before which nothing is written. */
    @SuppressWarnings("NullAway.Init")
    FrameChannel channel;

    /** Whether the channel writes into memory that only this peer has ever seen. */
    boolean isSharedMemory;

    /** The memory in which {@link #reserve} has found room. */
    MemorySegment memory = MemorySegment.NULL;

    /** How many of the peer's records this end has consumed. */
    long consumed;

    /** Whether the message flow's {@link SendClaim} may be committed. Whatever could reuse its room clears this. */
    boolean hasOpenClaim;

    private MemorySegment smallFrameMemory = MemorySegment.NULL;

    /** The writer of the connection's other flow, whose count each tag carries too. */
    private @Nullable FrameWriter otherFlow;

    /** Has a bit set for each control code that waits for room in the channel. */
    private int queuedControls;

    /** The value of {@link #consumed} that the peer was last told. */
    private long reported;

    /** Whether the channel's open frame is this flow's batch. A frame is opened only if the window has room for it. */
    private boolean isBatching;

    /** Whether the batch is only for a record that is too large for a small frame, and so leaves with that record. */
    private boolean isBatchDue;

    // The batch's offsets in the memory. The channel learns of its bytes only when it is sent.
    private int batchStart;
    int batchEnd;
    private int batchLimit;

    /** Records up to here need no preparation. It is at most {@link #batchLimit}. */
    private int preparedEnd;

    /** Whether the last wait in {@link #awaitRoom} was in vain. */
    private boolean isPeerStalled;

    private int lastPoll;
    private int lastAcknowledgementPoll = -1;
    private int sentSincePoll;

    FrameWriter(EndpointState shared, Session session, boolean isReplyFlow) {
        super(shared.loop, shared.options);
        this.shared = shared;
        this.session = session;
        this.isReplyFlow = isReplyFlow;
    }

    /** @param messageFlow the writer of the connection's message flow, if this one is of its reply flow */
    final void attach(FrameChannel connected, @Nullable FrameWriter messageFlow) {
        channel = connected;
        isSharedMemory = connected.isSharedMemory();
        memory = smallFrameMemory = messageFlow == null ? connected.buffer() : messageFlow.smallFrameMemory;
        otherFlow = messageFlow;
        if (messageFlow != null) messageFlow.otherFlow = this;
    }

    final int readToken() {
        return isReplyFlow ? REPLY_FLOW_READ : READ;
    }

    /** Returns the size of the DATA record that fills the open frame, or the next frame if little room is left. */
    final int dataRecordBytes() {
        int left = DATA_FRAME_BYTES - (batchEnd - batchStart);
        return left >= MIN_DATA_RECORD_BYTES ? left : DATA_FRAME_BYTES;
    }

    /**
     * Returns a record's offset in {@link #memory}, or {@link FrameChannel#NO_ROOM}. {@link #commit} follows. The
     * common cases store nothing, because every later load would wait for the store.
     *
     * @param hasMore whether the caller will flush, so that the record need not leave at once
     */
    final int reserve(int bytes, boolean hasMore) {
        if (fitsBatch(bytes)) return batchEnd;
        int offset = hasMore ? NO_ROOM : reserveAlone(bytes);
        return offset >= 0 ? offset : reserveSlowly(bytes, hasMore, true);
    }

    final boolean fitsBatch(int bytes) {
        return bytes <= preparedEnd - batchEnd && admits(bytes);
    }

    /** Finds room for a record that leaves at once, in a frame of its own. */
    final int reserveAlone(int bytes) {
        return admits(bytes) && maySendAtOnce() && mayOpenFrame() ? channel.claimWhole(bytes) : NO_ROOM;
    }

    /** Like {@link #reserve}, in memory that no other peer's send can overwrite. The record need not be committed. */
    final int reservePrivately(int bytes) {
        if (isSharedMemory) return reserve(bytes, false);
        return reserveSlowly(bytes, false, false);
    }

    final void dropClaim() {
        session.sender.hasOpenClaim = false;
    }

    private boolean mayOpenFrame() {
        return !isBatching && framesLeft() > 0 && (otherFlow == null || !otherFlow.isBatching);
    }

    private int reserveSlowly(int bytes, boolean hasMore, boolean mayBeSmall) {
        dropClaim();
        if (admits(bytes) && bytes <= batchLimit - batchEnd) return prepareBatch(bytes);
        widenFor(bytes);
        if (!admits(bytes) || !flushBothFlows() || framesLeft() == 0) return NO_ROOM;
        boolean isDue = !hasMore && maySendAtOnce();
        int offset = isDue && mayBeSmall ? channel.claimWhole(bytes) : NO_ROOM;
        if (offset >= 0) return offset;

        // When the pool runs low, a peer that consumes nothing gets no more of it, until its next acknowledgement.
        boolean mayUsePool =
                isSharedMemory || (!channel.holdsPoolMemory() && hasRoom()) || shared.isStagingBelowQuarters(3);
        if (mayUsePool && tryOpenBatch(isDue)) return batchEnd;
        offset = mayBeSmall ? channel.claimWhole(bytes) : NO_ROOM;
        if (offset < 0 && mayUsePool && !isSharedMemory) shared.readyList.addWhenPoolMayHaveRoom(session);
        return offset;
    }

    private boolean tryOpenBatch(boolean isDue) {
        int offset = channel.claim(channel.maxFrameBytes());
        if (offset < 0) return false;
        if (!isSharedMemory) memory = channel.buffer();
        isBatching = true;
        isBatchDue = isDue;
        batchStart = batchEnd = preparedEnd = offset;
        batchLimit = offset + channel.maxFrameBytes();
        shared.readyList.add(session);
        return true;
    }

    /**
     * Takes the batch's next cache lines from the peer's processor all at once. Small records would take them one after
     * another, and each would wait for its line. A short batch takes few lines, and a long one more.
     */
    private int prepareBatch(int bytes) {
        int recordEnd = batchEnd + bytes;
        boolean isWorthwhile = isSharedMemory && bytes <= RecordFormat.MAX_SHORT_RECORD_BYTES;
        preparedEnd = isWorthwhile
                ? Math.min(batchLimit, batchStart + PREPARED_GROWTH * (recordEnd - batchStart))
                : batchLimit;
        if (isWorthwhile) CacheLines.takeForWriting(memory, recordEnd, preparedEnd);
        return batchEnd;
    }

    /** Adds the record that has been written at the reserved offset. */
    final void commit(int bytes) {
        commitWithoutFlush(bytes);
        if (isBatching && isBatchDue) flush();
    }

    /** Like {@link #commit}, but a batch always stays open. */
    final void commitWithoutFlush(int bytes) {
        if (isBatching) {
            batchEnd += bytes;
            onWritten(bytes);
        } else {
            sendAlone(bytes);
        }
    }

    /** The frame leaves first, so that the counting overlaps with its way to the peer. */
    private void sendAlone(int bytes) {
        channel.commitWhole(bytes, tagOf(FrameTag.NONE));
        onWritten(bytes);
        onSent(bytes);
    }

    final boolean maySendAtOnce() {
        return lastPoll != shared.pollCount || sentSincePoll < MAX_UNBATCHED_FRAMES;
    }

    /**
     * Waits very briefly for a peer on shared memory to consume more records, and widens the window by those. Their
     * results are left to the next poll. A peer that has let a wait go by is not waited for until it has moved again.
     *
     * @return whether the peer has consumed more
     */
    final boolean awaitRoom() {
        if (!isSharedMemory || awaitsResults()) return false;
        if (takeAcknowledgement()) return true;
        for (long start = System.nanoTime(); !isPeerStalled; Thread.onSpinWait()) {
            isPeerStalled = System.nanoTime() - start >= ACKNOWLEDGEMENT_WAIT_NANOS;
            if (takeAcknowledgement()) return true;
        }
        return false;
    }

    private boolean takeAcknowledgement() {
        long tag = channel.peekAcknowledgement();
        if (tag == FrameChannel.NO_TAG) return false;
        long count = acknowledged + FrameTag.consumedSince(acknowledged, (int) tag, isReplyFlow);
        if (count > recordsSent() || !onConsumed(count, acknowledged)) return false;
        isPeerStalled = false;
        return true;
    }

    /** Returns whether the channel takes another frame or READ. */
    final boolean hasRoom() {
        return channel.sendRoom() > 0;
    }

    /** Sends the open frame. Returns false if the channel has no room, which it has again after a completion. */
    final boolean flush() {
        if (!isBatching) return true;
        int bytes = batchEnd - batchStart;
        if (bytes > 0 && !hasRoom()) return false;
        dropClaim();
        boolean hasTrailer = bytes == DATA_FRAME_BYTES && !isSharedMemory;
        if (hasTrailer) memory.set(JAVA_INT_UNALIGNED, batchEnd, 0);
        if (!isSharedMemory) memory = smallFrameMemory;
        isBatching = false;
        batchStart = batchEnd = preparedEnd = batchLimit = 0;
        if (bytes == 0) {
            channel.cancelClaim();
            return true;
        }
        channel.append(hasTrailer ? bytes + TRAILER_BYTES : bytes);
        channel.commit(tagOf(FrameTag.NONE), NO_TOKEN, 0);
        onSent(bytes);
        return true;
    }

    private boolean flushBothFlows() {
        return flush() && (otherFlow == null || otherFlow.flush());
    }

    private void onSent(int bytes) {
        int poll = shared.pollCount;
        onFrameSent(bytes);
        onReported();
        sentSincePoll = lastPoll == poll ? sentSincePoll + 1 : 1;
        lastPoll = poll;
    }

    private void onReported() {
        reported = consumed;
        if (otherFlow != null) otherFlow.reported = otherFlow.consumed;
    }

    private int tagOf(int control) {
        FrameWriter other = otherFlow;
        if (other == null) return FrameTag.of(control, consumed);
        return isReplyFlow
                ? FrameTag.of(control, true, other.consumed, consumed)
                : FrameTag.of(control, false, consumed, other.consumed);
    }

    final boolean hasFramesToSend() {
        return isBatching || reported != consumed || queuedControls != 0;
    }

    /** Returns whether {@link #sendControl} may follow. In a ring, an empty frame takes the place of the open frame. */
    final boolean makeRoomForControl() {
        return (!isSharedMemory || flushBothFlows()) && hasRoom();
    }

    @Override
    final boolean trySendControl(int control) {
        if (!makeRoomForControl()) return false;
        sendControl(control);
        return true;
    }

    @Override
    final void queueControl(int control) {
        queuedControls |= 1 << control;
        shared.readyList.add(session);
    }

    /**
     * Sends empty frames for the queued control codes, or to acknowledge consumed records that no frame has reported
     * yet. Empty frames need no credit and no memory.
     */
    final void acknowledge() {
        while (queuedControls != 0 && trySendControl(Integer.numberOfTrailingZeros(queuedControls))) {
            queuedControls &= queuedControls - 1;
        }
        tryAcknowledge();
        if (reported != consumed && makeRoomForControl()) sendAcknowledgement();
    }

    /**
     * A program that has answered the last acknowledged records before its next poll will probably answer these too.
     * The acknowledgement then waits for that answer, so that both take one system call.
     */
    private void sendAcknowledgement() {
        boolean expectsAnswer = !isSharedMemory && lastPoll == lastAcknowledgementPoll;
        lastAcknowledgementPoll = shared.pollCount;
        dropClaim();
        int tag = tagOf(FrameTag.NONE);
        onReported();
        channel.sendEmpty(tag, NO_TOKEN, expectsAnswer ? FrameChannel.MORE : 0);
    }

    /** Acknowledges the consumed records at once, if the channel needs no frame for that. */
    final void tryAcknowledge() {
        if (reported != consumed && channel.tryAcknowledge(tagOf(FrameTag.NONE))) onReported();
    }

    /** Sends an empty frame with the control code, after {@link #makeRoomForControl}. */
    final void sendControl(int control) {
        dropClaim();
        int tag = tagOf(control);
        onReported();
        if (control == FrameTag.CLOSED) channel.sendEmpty(tag, LAST_FRAME, FrameChannel.SIGNALED);
        else channel.sendEmpty(tag, NO_TOKEN, 0);
    }
}

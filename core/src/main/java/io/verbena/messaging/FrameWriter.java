package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import io.verbena.internal.channel.FrameChannel;
import org.jspecify.annotations.Nullable;

/**
 * Puts a flow's records into frames, and its acknowledgements into their immediates. The first few records after
 * a poll leave at once, for latency. Later ones are gathered, and leave when their frame is full or with the next poll.
 */
final class FrameWriter extends SendWindow {
    // The tokens of requests.
    static final int NO_TOKEN = 0;
    static final int READ = 1;
    static final int REPLY_FLOW_READ = 2;
    static final int LAST_FRAME = 3;

    private static final int SENT_AT_ONCE = 4;
    /**
     * A frame of a large message's data has this many bytes of records, and then a {@link #TRAILER_BYTES}. With its
     * immediate that makes packets of one length at any MTU, which segmentation offload can send together.
     */
    private static final int DATA_FRAME_BYTES = 8184;

    private static final int TRAILER_BYTES = 4;
    private static final int MIN_DATA_RECORD_BYTES = 1024;

    final FrameChannel channel;
    final boolean isReplyFlow;
    /** Records that have been written here. */
    long written;
    /** The peer's records that have been consumed here. */
    long consumed;

    private final EndpointState shared;
    private final Session session;
    private final int maxSmallBytes;

    /** The frames of the connection's other flow, whose count each immediate carries too. */
    private @Nullable FrameWriter other;
    /** A bit for each notice that waits for room in the connection. */
    private int owedNotices;

    private long reported;

    /** Whether the channel's open frame is this flow's. A frame is opened only if the window has room for it. */
    private boolean isGathering;

    private int turn;
    private int sentThisTurn;

    FrameWriter(EndpointState shared, Session session, FrameChannel channel, @Nullable FrameWriter ofMessages) {
        super(shared.loop);
        this.shared = shared;
        this.isReplyFlow = ofMessages != null;
        this.other = ofMessages;
        if (ofMessages != null) ofMessages.other = this;
        this.session = session;
        this.channel = channel;
        this.maxSmallBytes = channel.maxSmallFrameBytes();
    }

    int readToken() {
        return isReplyFlow ? REPLY_FLOW_READ : READ;
    }

    /** Returns the largest record of data with which the open frame, or else the next, is full. */
    int dataRecordBytes() {
        int left = isGathering ? DATA_FRAME_BYTES - channel.frameBytes() : DATA_FRAME_BYTES;
        return left >= MIN_DATA_RECORD_BYTES ? left : DATA_FRAME_BYTES;
    }

    /** Returns the place for a record in the channel's buffer, or {@link FrameChannel#NO_ROOM}. It counts once it is committed. */
    int reserve(int bytes, boolean isMoreToCome) {
        if (!admits(bytes)) return FrameChannel.NO_ROOM;
        if (isGathering) {
            int offset = channel.claim(bytes);
            if (offset >= 0 || !flush()) return offset;
        }
        if (framesLeft() == 0 || (other != null && !other.flush())) return FrameChannel.NO_ROOM;
        boolean mayBeSmall = bytes <= maxSmallBytes && hasRoom();
        if (mayBeSmall && !isMoreToCome && isEarly()) return channel.claimSmall(bytes);
        // When the pool runs low, a peer that takes nothing gets no more of it. Its next acknowledgement ends the wait.
        boolean mayUsePool = (!channel.holdsPoolMemory() && hasRoom()) || shared.isStagingBelowQuarters(3);
        int offset = mayUsePool ? channel.claim(bytes) : FrameChannel.NO_ROOM;
        isGathering = offset >= 0;
        if (isGathering) return offset;
        if (mayBeSmall) return channel.claimSmall(bytes);
        if (mayUsePool) shared.readyList.addWhenPoolMayHaveRoom(session);
        return FrameChannel.NO_ROOM;
    }

    void commit(int bytes, boolean isMoreToCome) {
        written++;
        onWritten(bytes);
        channel.append(bytes);
        if (!isGathering) channel.commit(nextImmediate(bytes), NO_TOKEN, 0);
        else if (isMoreToCome || !isEarly() || !flush()) shared.readyList.add(session);
    }

    boolean isEarly() {
        if (turn != shared.turn) {
            turn = shared.turn;
            sentThisTurn = 0;
        }
        return sentThisTurn < SENT_AT_ONCE;
    }

    /** Returns whether the channel takes another frame or READ. */
    boolean hasRoom() {
        return channel.sendRoom() > 0;
    }

    /** Sends the open frame. Returns false if it has to wait, which a completion will end. */
    boolean flush() {
        if (!isGathering) return true;
        int bytes = channel.frameBytes();
        if (bytes > 0 && !hasRoom()) return false;
        isGathering = false;
        if (bytes == DATA_FRAME_BYTES) {
            int offset = channel.claim(TRAILER_BYTES);
            channel.buffer().set(JAVA_INT_UNALIGNED, offset, 0);
            channel.append(TRAILER_BYTES);
        }
        if (bytes == 0) channel.cancelClaim();
        else channel.commit(nextImmediate(bytes), NO_TOKEN, 0);
        return true;
    }

    private int nextImmediate(int bytes) {
        onFrameSent(written, bytes);
        sentThisTurn++;
        return immediate(MessagingProtocol.PLAIN);
    }

    private int immediate(int notice) {
        reported = consumed;
        FrameWriter second = other;
        if (second == null) return MessagingProtocol.immediate(notice, consumed);
        second.reported = second.consumed;
        return isReplyFlow
                ? MessagingProtocol.immediate(notice, true, second.consumed, consumed)
                : MessagingProtocol.immediate(notice, false, consumed, second.consumed);
    }

    boolean hasWork() {
        return isGathering || reported != consumed || owedNotices != 0;
    }

    @Override
    boolean tryNotify(int notice) {
        if (!hasRoom()) return false;
        notify(notice);
        return true;
    }

    @Override
    void owe(int notice) {
        owedNotices |= 1 << notice;
        shared.readyList.add(session);
    }

    /**
     * Sends empty frames for the notices that are owed, or if the peer has yet to learn of consumed records. They need no
     * credit and no memory.
     */
    void acknowledge() {
        for (; owedNotices != 0 && hasRoom(); owedNotices &= owedNotices - 1) {
            notify(Integer.numberOfTrailingZeros(owedNotices));
        }
        if (reported != consumed && hasRoom()) notify(MessagingProtocol.PLAIN);
    }

    /** The channel has room. */
    void notify(int notice) {
        if (notice == MessagingProtocol.CLOSED) channel.sendEmpty(immediate(notice), LAST_FRAME, FrameChannel.SIGNALED);
        else channel.sendEmpty(immediate(notice), NO_TOKEN, 0);
    }
}

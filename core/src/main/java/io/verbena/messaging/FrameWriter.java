package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.DeviceQueues;
import io.verbena.internal.connection.RcConnection;
import io.verbena.internal.pool.Block;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Puts a flow's records into frames, and its acknowledgements into their immediates. The first few records after
 * a poll leave at once, for latency. Later ones are gathered, and leave when their frame is full or with the next poll.
 */
final class FrameWriter extends SendWindow {
    // Tokens of requests.
    static final int SENT = 1;
    static final int READ = 2;
    static final int FAREWELL = 3;
    /** It is added to a token of the reply flow. */
    static final int OF_REPLY_FLOW = 4;

    static final int NO_ROOM = -1;

    private static final int SENT_AT_ONCE = 4;
    /**
     * A frame of a large message's data has this many bytes of records, and then a {@link #TRAILER_BYTES}. With its
     * immediate that makes packets of one length at any MTU, which segmentation offload can send together.
     */
    private static final int DATA_FRAME_BYTES = 8184;

    private static final int TRAILER_BYTES = 4;
    private static final int MIN_DATA_RECORD_BYTES = 1024;

    final RcConnection connection;
    final boolean isReplyFlow;
    /** Records that have been written here. */
    long written;
    /** The peer's records that have been consumed here. */
    long consumed;

    private final EndpointState shared;
    private final Session session;
    private final DeviceQueues dock;
    private final MemorySegment scratch;
    private final int inlineBytes;
    /** The blocks that the device is sending, oldest first. */
    private final Queue<Block> sending = new ArrayDeque<>(1);

    /** The frames of the connection's other flow, whose count each immediate carries too. */
    private @Nullable FrameWriter other;
    /** A bit for each notice that waits for room in the connection. */
    private int owedNotices;

    private long reported;
    private @Nullable Block open;
    private int filled;
    private int turn;
    private int sentThisTurn;

    FrameWriter(EndpointState shared, Session session, RcConnection connection, @Nullable FrameWriter ofMessages) {
        super(shared.loop);
        this.shared = shared;
        this.isReplyFlow = ofMessages != null;
        this.other = ofMessages;
        if (ofMessages != null) ofMessages.other = this;
        this.session = session;
        this.connection = connection;
        this.dock = connection.dock;
        this.scratch = dock.memory;
        this.inlineBytes = connection.inlineBytes;
    }

    int token(int request) {
        return isReplyFlow ? request + OF_REPLY_FLOW : request;
    }

    /** The largest record of data with which the open frame, or else the next, is full. */
    int dataRecordBytes() {
        if (DATA_FRAME_BYTES - filled >= MIN_DATA_RECORD_BYTES) return DATA_FRAME_BYTES - filled;
        return DATA_FRAME_BYTES;
    }

    /** Where {@link #reserve} has found room. */
    MemorySegment memory() {
        Block frame = open;
        return frame == null ? scratch : frame.segment();
    }

    /** Returns the place for a record in {@link #memory}, or {@link #NO_ROOM}. It counts only once it is committed. */
    int reserve(int bytes, boolean isMoreToCome) {
        if (!admits(bytes)) return NO_ROOM;
        if (open != null && (filled + bytes <= DeviceQueues.FRAME_BYTES || !flush())) {
            return filled + bytes <= DeviceQueues.FRAME_BYTES ? filled : NO_ROOM;
        }
        boolean mayGoInline = bytes <= inlineBytes && maySend();
        if (mayGoInline && !isMoreToCome && isEarly()) return 0;
        // When the pool runs low, a peer that takes nothing gets no more of it. Its next acknowledgement ends the wait.
        boolean mayLease = (sending.isEmpty() && maySend()) || shared.isStagingBelowQuarters(3);
        if (mayLease) open = leaseFrame();
        if (open != null || mayGoInline) return 0;
        if (mayLease) shared.readyList.addWhenPoolMayHaveRoom(session);
        return NO_ROOM;
    }

    /** Registering can fail, and must do so before a record is in the frame. */
    private @Nullable Block leaseFrame() {
        Block frame = shared.contextState.staging.tryLease(DeviceQueues.FRAME_BYTES);
        try {
            if (frame != null) frame.region(dock.adapter);
            return frame;
        } catch (RdmaException failure) {
            if (frame != null) frame.release();
            throw failure;
        }
    }

    void commit(int bytes, boolean isMoreToCome) {
        written++;
        onWritten(bytes);
        if (open == null) {
            connection.sendInline(dock.region, 0, bytes, nextImmediate(bytes));
            return;
        }
        filled += bytes;
        if (isMoreToCome || !isEarly() || !flush()) shared.readyList.add(session);
    }

    boolean isEarly() {
        if (turn != shared.turn) {
            turn = shared.turn;
            sentThisTurn = 0;
        }
        return sentThisTurn < SENT_AT_ONCE;
    }

    private boolean maySend() {
        return framesLeft() > 0 && connection.hasRoom();
    }

    /** Sends the open frame. Returns false if it has to wait, which a frame or a completion will end. */
    boolean flush() {
        Block frame = open;
        if (frame == null) return true;
        if (filled > 0 && !maySend()) return false;
        if (filled > 0) {
            Region region = frame.region(dock.adapter);
            if (filled <= inlineBytes) {
                connection.sendInline(region, frame.offset(), filled, nextImmediate(filled));
            } else {
                int trailer = filled == DATA_FRAME_BYTES ? TRAILER_BYTES : 0;
                if (trailer > 0) frame.segment().set(JAVA_INT, filled, 0);
                sending.add(frame.retain());
                connection.send(token(SENT), region, frame.offset(), filled + trailer, nextImmediate(filled));
            }
        }
        frame.release();
        open = null;
        filled = 0;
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

    void onSent() {
        sending.remove().release();
    }

    boolean hasWork() {
        return open != null || reported != consumed || owedNotices != 0;
    }

    @Override
    boolean tryNotify(int notice) {
        if (!connection.hasRoom()) return false;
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
        for (; owedNotices != 0 && connection.hasRoom(); owedNotices &= owedNotices - 1) {
            notify(Integer.numberOfTrailingZeros(owedNotices));
        }
        if (reported != consumed && connection.hasRoom()) notify(MessagingProtocol.PLAIN);
    }

    /** The connection has room. */
    void notify(int notice) {
        if (notice == MessagingProtocol.CLOSED) connection.send(FAREWELL, dock.region, 0, 0, immediate(notice));
        else connection.sendInline(dock.region, 0, 0, immediate(notice));
    }

    /** Once the connection has been retired. */
    void release() {
        stopIdleCheck();
        if (open != null) open.release();
        open = null;
        while (!sending.isEmpty()) onSent();
    }
}

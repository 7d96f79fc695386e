package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.connection.PeerConnector;
import io.verbena.internal.runtime.EventLoop;

/**
 * Limits what a flow has sent and its peer has not consumed, all of which the peer must be able to store. A flow starts
 * with the narrow window. It asks for the wide window when it runs out of room, and gives that back after a second
 * without need, so that the peer's memory goes to its busy senders.
 *
 * <p>{@link FrameWriter}, {@link RecordWriter} and {@link MessageSender} extend this class in turn, so that a send
 * finds all of its state in one object.
 */
abstract class SendWindow {
    // The limits on what a sender may have unconsumed in one flow. They are part of the protocol.
    static final int MAX_RECORDS = 4096;
    static final int MAX_NON_EAGER_RECORDS = 256;
    static final int MAX_FRAMES = 32;
    static final int NARROW_BYTES = 2 * PeerConnector.FRAME_BYTES;
    static final int WIDE_BYTES = MAX_FRAMES * PeerConnector.FRAME_BYTES;

    private static final long IDLE_NANOS = SECONDS.toNanos(1);
    private static final int WIDENING_BYTES = WIDE_BYTES - NARROW_BYTES;

    private enum State {
        NARROW,
        REQUESTED,
        WIDE
    }

    /** How many records this end has written. */
    long written;

    /** How many records have their results. */
    long acknowledged;

    private final int maxInFlight;

    /**
     * How many records may lack their results. That is more than may be in flight, because a sender on shared memory
     * can see between polls that the peer has consumed a record. Its next record then need not wait in the queue.
     */
    private final int maxUnreported;

    private final EventLoop.Timer idleCheck;
    /** Has two words for each frame that is not fully consumed: the record count at the frame's end, and its bytes. */
    private final long[] unconsumed = new long[2 * MAX_FRAMES];

    private State state = State.NARROW;
    private int room = NARROW_BYTES;
    private boolean hasNeededWide;
    private long framesSent;
    private long framesConsumed;
    private int bytesUnconsumed;
    private long recordsSent;
    private long recordsConsumed;
    private long recordLimit;

    SendWindow(EventLoop loop, EndpointOptions options) {
        this.idleCheck = loop.newTimer(this::returnIfIdle);
        this.maxInFlight = options.maxInFlight();
        this.maxUnreported = maxInFlight + Math.min(options.queueDepth(), MAX_RECORDS - 1);
        this.recordLimit = maxInFlight;
    }

    /** Queues the control code, to be sent when the session is next processed. */
    abstract void queueControl(int control);

    /** Sends the control code at once, or returns false if the channel has no room. */
    abstract boolean trySendControl(int control);

    long framesSent() {
        return framesSent;
    }

    int framesLeft() {
        return MAX_FRAMES - (int) (framesSent - framesConsumed);
    }

    /** Returns whether a record of this size fits the window. If not, an acknowledgement or a grant will make room. */
    final boolean admits(int bytes) {
        return bytes <= room && written < recordLimit;
    }

    /** Asks for the wide window if a record of this size needs it. */
    final void widenFor(int bytes) {
        if (bytes <= room || state != State.NARROW) return;
        state = State.REQUESTED;
        queueControl(FrameTag.WINDOW_REQUEST);
    }

    /**
     * Returns how many of the records without a result would be in the send queue, had the peer not consumed others.
     */
    final int recordsBeyondWindow() {
        return (int) Math.max(0, written - acknowledged - maxInFlight);
    }

    /** Returns whether no further record may be written until results have been reported. */
    final boolean awaitsResults() {
        return written - acknowledged >= maxUnreported;
    }

    final void onWritten(int bytes) {
        written++;
        room -= bytes;
    }

    final void onFrameSent(int bytes) {
        long[] frames = unconsumed;
        int slot = slotOf(framesSent++);
        frames[slot] = recordsSent = written;
        frames[slot + 1] = bytes;
        bytesUnconsumed += bytes;
        hasNeededWide |= room < WIDENING_BYTES;
    }

    private static int slotOf(long frame) {
        return 2 * ((int) frame & (MAX_FRAMES - 1));
    }

    /** Returns how many records are in frames that have been sent. A peer must not acknowledge more. */
    final long recordsSent() {
        return recordsSent;
    }

    /**
     * Frees the room of the records that the peer has consumed.
     *
     * @param reported how many records have their results, or are about to
     * @return whether that is news
     */
    final boolean onConsumed(long records, long reported) {
        boolean isNews = records > recordsConsumed;
        if (isNews) recordsConsumed = records;
        recordLimit = Math.min(recordsConsumed + maxInFlight, reported + maxUnreported);
        if (records == recordsSent) {
            framesConsumed = framesSent;
            room += bytesUnconsumed;
            bytesUnconsumed = 0;
        } else {
            freeFramesUpTo(records);
        }
        return isNews;
    }

    private void freeFramesUpTo(long records) {
        while (framesConsumed < framesSent && unconsumed[slotOf(framesConsumed)] <= records) {
            int bytes = (int) unconsumed[slotOf(framesConsumed++) + 1];
            room += bytes;
            bytesUnconsumed -= bytes;
        }
    }

    /** Returns false if this end has not asked for the wide window, which is a protocol error. */
    boolean onGranted() {
        if (state != State.REQUESTED) return false;
        state = State.WIDE;
        room += WIDENING_BYTES;
        idleCheck.start(IDLE_NANOS);
        return true;
    }

    private void returnIfIdle() {
        if (hasNeededWide || room < WIDE_BYTES || !trySendControl(FrameTag.WINDOW_RETURN)) {
            hasNeededWide = false;
            idleCheck.start(IDLE_NANOS);
            return;
        }
        state = State.NARROW;
        room = NARROW_BYTES;
    }

    void stopIdleCheck() {
        idleCheck.stop();
    }
}

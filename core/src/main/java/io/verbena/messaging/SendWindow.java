package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.connection.PeerConnector;
import io.verbena.internal.runtime.EventLoop;

/**
 * Limits what a flow has sent and its peer has not consumed, all of which the peer must be able to store. A flow starts
 * with the narrow window. It asks for the wide window when it runs out of room, and gives that back after a second
 * without need, so that the peer's memory goes to its busy senders.
 *
 * <p>{@link FrameWriter} extends this class, which saves each send the load of a reference.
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

    private final EventLoop.Timer idleCheck;
    /** Has two words for each frame that is not fully consumed: the record count at the frame's end, and its bytes. */
    private final long[] unconsumed = new long[2 * MAX_FRAMES];

    private State state = State.NARROW;
    private int room = NARROW_BYTES;
    private boolean hasNeededWide;
    private long framesSent;
    private long framesConsumed;

    SendWindow(EventLoop loop) {
        this.idleCheck = loop.newTimer(this::returnIfIdle);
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
    boolean admits(int bytes) {
        if (bytes <= room) return true;
        if (state == State.NARROW) {
            state = State.REQUESTED;
            queueControl(FrameTag.WINDOW_REQUEST);
        }
        return false;
    }

    void onWritten(int bytes) {
        room -= bytes;
    }

    void onFrameSent(long recordsWritten, int bytes) {
        int slot = slotOf(framesSent++);
        unconsumed[slot] = recordsWritten;
        unconsumed[slot + 1] = bytes;
        if (room < WIDENING_BYTES) hasNeededWide = true;
    }

    private static int slotOf(long frame) {
        return 2 * ((int) frame & (MAX_FRAMES - 1));
    }

    /** Returns how many records are in frames that have been sent. A peer must not acknowledge more. */
    long recordsSent() {
        return framesSent == 0 ? 0 : unconsumed[slotOf(framesSent - 1)];
    }

    void onAcknowledged(long records) {
        while (framesConsumed < framesSent && unconsumed[slotOf(framesConsumed)] <= records) {
            room += (int) unconsumed[slotOf(framesConsumed++) + 1];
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

package io.verbena.messaging;
import io.verbena.internal.connection.Connector;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.runtime.EventLoop;

/**
 * Limits what a flow has sent and its peer has not consumed, all of which the peer must be able to store. A flow starts
 * with a narrow window. It asks for the wide one when it needs that, and gives it back when it has not for a while, so
 * that the peer's memory goes to its busy senders.
 *
 * <p>{@link FrameWriter} extends it, so that a send follows no further reference.
 */
abstract class SendWindow {
    // The limits on what a sender may have unconsumed in one flow. They are part of the protocol.
    static final int MAX_RECORDS = 4096;
    static final int MAX_NON_EAGER_RECORDS = 256;
    static final int MAX_FRAMES = 32;
    static final int NARROW_BYTES = 2 * Connector.FRAME_BYTES;
    static final int WIDE_BYTES = MAX_FRAMES * Connector.FRAME_BYTES;

    private static final long IDLE_NANOS = SECONDS.toNanos(1);
    private static final int WIDENING_BYTES =
            WIDE_BYTES - NARROW_BYTES;

    private enum State {
        NARROW,
        REQUESTED,
        WIDE
    }

    private final EventLoop.Timer idleCheck;
    /** Two words for each frame that the peer has not consumed whole: the records written up to its end, and its bytes. */
    private final long[] unconsumed = new long[2 * MAX_FRAMES];

    private State state = State.NARROW;
    private int room = NARROW_BYTES;
    private boolean hasNeededWide;
    private long framesSent;
    private long framesConsumed;

    SendWindow(EventLoop loop) {
        this.idleCheck = loop.newTimer(this::returnIfIdle);
    }

    /** Has the notice sent in this flow's next turn. */
    abstract void queueControl(int control);

    /** Sends the notice at once, or returns false if the connection has no room. */
    abstract boolean trySendControl(int control);

    long framesSent() {
        return framesSent;
    }

    int framesLeft() {
        return MAX_FRAMES - (int) (framesSent - framesConsumed);
    }

    /** Whether a record of this size may be written. If it may not, an acknowledgement or a grant will come. */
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

    /** The records that have left. A peer that counts more than these is lying. */
    long recordsSent() {
        return framesSent == 0 ? 0 : unconsumed[slotOf(framesSent - 1)];
    }

    void onAcknowledged(long records) {
        while (framesConsumed < framesSent && unconsumed[slotOf(framesConsumed)] <= records) {
            room += (int) unconsumed[slotOf(framesConsumed++) + 1];
        }
    }

    /** Returns false if no grant was asked for. */
    boolean onGranted() {
        if (state != State.REQUESTED) return false;
        state = State.WIDE;
        room += WIDENING_BYTES;
        idleCheck.start(IDLE_NANOS);
        return true;
    }

    private void returnIfIdle() {
        if (hasNeededWide
                || room < WIDE_BYTES
                || !trySendControl(FrameTag.WINDOW_RETURN)) {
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

package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.link.Loop;

/**
 * Limits what a flow has sent and its peer has not consumed, all of which the peer must be able to store. A flow starts
 * with a narrow window. It asks for the wide one when it needs that, and gives it back when it has not for a while, so
 * that the peer's memory goes to its busy senders.
 */
final class SendWindow {
    private static final long IDLE_NANOS = SECONDS.toNanos(1);
    private static final int SLOT_MASK = Wire.MOST_FRAMES - 1;

    private enum State {
        NARROW,
        REQUESTED,
        WIDE
    }

    private final Frames frames;
    private final Loop.Timer idleCheck;
    // For each frame that the peer has not consumed whole, the records and the bytes that had been written after it.
    private final long[] recordsAfter = new long[Wire.MOST_FRAMES];
    private final long[] bytesAfter = new long[Wire.MOST_FRAMES];

    private State state = State.NARROW;
    private int windowBytes = Wire.NARROW_WINDOW_BYTES;
    private boolean hasNeededWide;
    private long framesSent;
    private long framesConsumed;
    private long bytesWritten;
    private long bytesConsumed;

    SendWindow(Loop loop, Frames frames) {
        this.frames = frames;
        this.idleCheck = loop.newTimer(this::returnIfIdle);
    }

    long framesSent() {
        return framesSent;
    }

    int framesLeft() {
        return Wire.MOST_FRAMES - (int) (framesSent - framesConsumed);
    }

    /** Whether a record of this size may be written. If it may not, an acknowledgement or a grant will come. */
    boolean admits(int bytes) {
        long unconsumed = bytesWritten + bytes - bytesConsumed;
        if (unconsumed <= Wire.NARROW_WINDOW_BYTES) return true;
        hasNeededWide = true;
        if (unconsumed <= windowBytes) return true;
        if (state == State.NARROW) {
            state = State.REQUESTED;
            frames.owe(Wire.WINDOW_REQUEST);
        }
        return false;
    }

    void onWritten(int bytes) {
        bytesWritten += bytes;
    }

    void onFrameSent(long recordsWritten) {
        int slot = (int) framesSent++ & SLOT_MASK;
        recordsAfter[slot] = recordsWritten;
        bytesAfter[slot] = bytesWritten;
    }

    /** The records that have left. A peer that counts more than these is lying. */
    long departed() {
        return framesSent == 0 ? 0 : recordsAfter[(int) (framesSent - 1) & SLOT_MASK];
    }

    void onAcknowledged(long records) {
        while (framesConsumed < framesSent && recordsAfter[(int) framesConsumed & SLOT_MASK] <= records) {
            bytesConsumed = bytesAfter[(int) framesConsumed++ & SLOT_MASK];
        }
    }

    /** Returns false if no grant was asked for. */
    boolean onGranted() {
        if (state != State.REQUESTED) return false;
        state = State.WIDE;
        windowBytes = Wire.WIDE_WINDOW_BYTES;
        idleCheck.start(IDLE_NANOS);
        return true;
    }

    private void returnIfIdle() {
        if (hasNeededWide || bytesConsumed != bytesWritten || !frames.connection.hasRoom()) {
            hasNeededWide = false;
            idleCheck.start(IDLE_NANOS);
            return;
        }
        state = State.NARROW;
        windowBytes = Wire.NARROW_WINDOW_BYTES;
        frames.notify(Wire.WINDOW_RETURN);
    }

    void close() {
        idleCheck.stop();
    }
}

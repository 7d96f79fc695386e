package io.verbena.internal.channel;

/**
 * The format of the area that one end of a {@link RingFrameChannel} writes and the other reads: a few control words,
 * and then a ring of frames. A <em>position</em> counts the ring's bytes since the connection began. Numbers are in the
 * host's byte order.
 *
 * <p>A frame takes whole slots of one cache line. It starts with a header, which is written last:
 *
 * <pre>
 * tag:32 | stamp:8 | length:24
 * </pre>
 *
 * The stamp tells the header from what earlier laps have left in the slot. A frame may run past the ring's end into a
 * spill area, so no frame is ever split.
 */
final class FrameRingLayout {
    static final int SLOT = 64;
    static final int HEADER_BYTES = 8;
    static final int MAX_FRAME_BYTES = 64 << 10;
    static final int MIN_CAPACITY = 256 << 10;
    static final int MAX_CAPACITY = 1 << 20;

    // Words that change at different times have two cache lines each, because processors prefetch lines in pairs.

    /** This end raises the number when it wants a doorbell for the peer's next frame or acknowledgement. */
    static final long ARRIVAL_REQUEST = 0;

    /** This end raises the number when it wants a doorbell for the peer's next {@link #RELEASED}. */
    static final long ROOM_REQUEST = 8;

    /** The latest empty frame that took no slot: tag:32 | the number of slots that were written before it:32. */
    static final long ACKNOWLEDGEMENT = 128;

    /** The position in the peer's ring up to which this end has finished reading. */
    static final long RELEASED = 256;

    static final int FRAMES = 4096;

    private static final int STAMP_SHIFT = Integer.numberOfTrailingZeros(MIN_CAPACITY);

    private FrameRingLayout() {}

    /** Returns how much of the ring a frame of this length takes. */
    static int slotBytes(int length) {
        return (HEADER_BYTES + length + SLOT - 1) & -SLOT;
    }

    static long header(long position, int length, int tag) {
        return (long) tag << 32 | Integer.toUnsignedLong(stamp(position) << 24 | length);
    }

    private static int stamp(long position) {
        return ((int) (position >>> STAMP_SHIFT) + 1) & 0xFF;
    }

    static boolean isHeaderAt(long position, long word) {
        return (int) word >>> 24 == stamp(position);
    }

    static int length(long header) {
        return (int) header & 0xFF_FFFF;
    }

    static int tag(long headerOrAcknowledgement) {
        return (int) (headerOrAcknowledgement >>> 32);
    }

    static long acknowledgement(long position, int tag) {
        return (long) tag << 32 | ((position >>> 6) & 0xFFFF_FFFFL);
    }

    /**
     * Returns how many slots lie between the position and the acknowledgement. It is negative if a frame has superseded
     * that.
     */
    static int slotsBefore(long acknowledgement, long position) {
        return (int) acknowledgement - (int) (position >>> 6);
    }
}

package io.verbena.stream;

/**
 * A stream on TCP between two Verbena ends is cut into frames, so that it can end in a marker. A header is a kind (1
 * byte) and a length (3), big-endian. Frames of unknown kinds are skipped.
 */
final class TcpFraming {
    static final int HEADER_BYTES = 4;
    static final int DATA = 0;
    static final int END = 1;

    /** The receipt's sender needs no more bytes: it has them all, or has closed. A receipt may follow {@link #END}. */
    static final int RECEIPT = 2;

    private static final int LENGTH_BITS = 24;

    private TcpFraming() {}

    static int header(int kind, int length) {
        return kind << LENGTH_BITS | length;
    }

    static int kindOf(int header) {
        return header >>> LENGTH_BITS;
    }

    static int lengthOf(int header) {
        return header & ((1 << LENGTH_BITS) - 1);
    }
}

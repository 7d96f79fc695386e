package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.verbena.mesh.Mesh;
import java.lang.foreign.ValueLayout;

/**
 * The format of a frame: an immediate, and any number of records. docs/messaging.md has the whole protocol.
 *
 * <p>The immediate is a notice (3 bits) above the count of the peer's records that have been consumed (29 bits). A
 * record is little-endian, and padded to 8 bytes:
 *
 * <pre>
 * kind:1 | flags:1 | length of the body:2 | checksum:4 | id:16, if flagged | body
 * </pre>
 */
final class Wire {
    static final ValueLayout.OfLong WORD = JAVA_LONG_UNALIGNED.withOrder(LITTLE_ENDIAN);

    // The kinds of record.
    /** A small message. */
    static final int WHOLE = 1;
    /** A large message follows. The body is its size. */
    static final int ANNOUNCEMENT = 2;
    /** The next part of it can be read. The body is an address (8), a key (4) and a length (4). */
    static final int PIECE = 3;
    /** The sender gives up the message that it has announced, or else the next. */
    static final int VOID = 4;
    /** The sender is closing, and has no more messages. */
    static final int FINISH = 5;

    static final int HAS_ID = 1;
    static final int HAS_CHECKSUM = 2;
    static final int REQUEST = 4;
    static final int REPLY = 8;

    // The notices.
    static final int PLAIN = 0;
    /** The message of the last consumed record is not delivered, for want of a buffer. */
    static final int NO_BUFFER = 1;
    /** Likewise, because its checksum was wrong. */
    static final int CORRUPT = 2;
    /** The last frame: nothing more will be consumed. */
    static final int CLOSED = 3;

    // The fields of the handshake's terms.
    static final int MAX_MESSAGE_BYTES = Mesh.FIRST_OWN_TERM;
    static final int MAX_PIECE_BYTES = Mesh.FIRST_OWN_TERM + 1;

    static final int HEADER_BYTES = 8;
    static final int ID_BYTES = 16;
    static final int PIECE_BODY_BYTES = 16;
    static final int MOST_WHOLE_BYTES = 8192;
    static final int MOST_PIECE_BYTES = 1 << 20;
    // What a sender may have unconsumed.
    static final int MOST_RECORDS = 4096;
    static final int MOST_FRAMES = 32;

    private static final int COUNT_BITS = 29;
    private static final int COUNT_MASK = (1 << COUNT_BITS) - 1;

    private Wire() {}

    static int immediate(int notice, long consumed) {
        return notice << COUNT_BITS | ((int) consumed & COUNT_MASK);
    }

    static int notice(int immediate) {
        return immediate >>> COUNT_BITS;
    }

    /** How many more records the immediate counts than {@code before}. */
    static int consumedSince(long before, int immediate) {
        return (immediate - (int) before) & COUNT_MASK;
    }

    static long header(int kind, int flags, int bodyBytes, int checksum) {
        return (long) checksum << 32 | (long) bodyBytes << 16 | (long) flags << 8 | kind;
    }

    static int kind(long header) {
        return (int) header & 0xFF;
    }

    static int flags(long header) {
        return (int) header >>> 8 & 0xFF;
    }

    static int bodyBytes(long header) {
        return (int) header >>> 16;
    }

    static int checksum(long header) {
        return (int) (header >>> 32);
    }

    static int bodyOffset(int flags) {
        return HEADER_BYTES + (flags & HAS_ID) * ID_BYTES;
    }

    static int recordBytes(int flags, int bodyBytes) {
        return bodyOffset(flags) + ((bodyBytes + 7) & -8);
    }
}

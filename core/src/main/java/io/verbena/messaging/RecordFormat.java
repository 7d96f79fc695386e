package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.ValueLayout;

/**
 * The wire format of the records in a frame; docs/reference/wire-formats.md has the whole protocol. A record is little-endian, and
 * padded to 8 bytes:
 *
 * <pre>
 * kind:1 | flags:1 | length of the body:2 | checksum:4 | id:16, if flagged | timeout:8, if flagged | body
 * </pre>
 */
final class RecordFormat {
    static final ValueLayout.OfLong WORD = JAVA_LONG_UNALIGNED.withOrder(LITTLE_ENDIAN);

    /** The body is a whole small message. */
    static final int EAGER = 1;
    /** A large message follows. The body is its size. */
    static final int ANNOUNCEMENT = 2;
    /** The receiver may READ the message's next bytes. The body is an address (8), a key (4) and a length (4). */
    static final int CHUNK = 3;
    /** The sender cancels the announced message, or its next message if none is announced. */
    static final int CANCEL = 4;
    /** The sender is closing, and has no more messages. */
    static final int FINISH = 5;
    /** The body is the next bytes of the announced message. */
    static final int DATA = 6;
    /** The announced message is complete. A body is the address (8) and key (8) of its {@link LeaseValidityWord}. */
    static final int END = 7;

    /** Nobody waits any more for the reply to the request with the record's id. The record lies between messages. */
    static final int REQUEST_CANCEL = 8;

    // The flags.
    static final int HAS_ID = 1;
    static final int HAS_CHECKSUM = 2;
    static final int REQUEST = 4;
    static final int REPLY = 8;
    /** The record has the nanoseconds for which the request's caller was still going to wait when it was written. */
    static final int HAS_TIMEOUT = 16;
    /** The reply is an error, and its bytes are the reason in UTF-8. */
    static final int ERROR = 32;

    static final int HEADER_BYTES = 8;
    static final int ID_BYTES = 16;
    static final int CHUNK_BODY_BYTES = 16;
    static final int END_BODY_BYTES = 16;
    static final int MAX_EAGER_BYTES = 8192;
    static final int MAX_CHUNK_BYTES = 1 << 20;
    static final int MAX_REASON_BYTES = 4096;

    /** This is far enough from overflow that deadlines can be compared by subtraction. */
    static final long MAX_TIMEOUT_NANOS = Long.MAX_VALUE >> 2;

    /** The processor overlaps the cache misses within a longer record by itself, but not those of shorter records. */
    static final int MAX_SHORT_RECORD_BYTES = 512;

    private RecordFormat() {}

    static long header(int kind, int flags, int bodyBytes, int checksum) {
        return (long) checksum << 32 | (long) bodyBytes << 16 | (long) flags << 8 | kind;
    }

    static int kind(long header) {
        return (int) header & 0xFF;
    }

    static int flags(long header) {
        return (int) header >>> 8 & 0xFF;
    }

    /** Returns whether the record is a small message without flags. */
    static boolean isPlainEager(long header) {
        return (short) header == EAGER;
    }

    static int bodyBytes(long header) {
        return (int) header >>> 16;
    }

    static int checksum(long header) {
        return (int) (header >>> 32);
    }

    static int bodyOffset(int flags) {
        return HEADER_BYTES + (flags & HAS_ID) * ID_BYTES + (flags & HAS_TIMEOUT) / HAS_TIMEOUT * Long.BYTES;
    }

    static int timeoutOffset(int flags) {
        return bodyOffset(flags) - Long.BYTES;
    }

    static int recordBytes(long header) {
        return recordBytes(flags(header), bodyBytes(header));
    }

    static int recordBytes(int flags, int bodyBytes) {
        return bodyOffset(flags) + ((bodyBytes + 7) & -8);
    }
}

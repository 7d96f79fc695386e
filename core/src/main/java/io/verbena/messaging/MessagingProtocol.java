package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.verbena.internal.connection.Connector;
import io.verbena.internal.connection.PendingConnection;
import java.lang.foreign.ValueLayout;

/**
 * The format of a frame: an immediate, and any number of records. docs/messaging.md has the whole protocol.
 *
 * <p>From its high bits down, the immediate has a notice (5 bits), a bit that is set in a frame of the reply flow, and
 * the counts of the peer's records that have been consumed in the reply flow and in the message flow (13 bits each). A
 * record is little-endian, and padded to 8 bytes:
 *
 * <pre>
 * kind:1 | flags:1 | length of the body:2 | checksum:4 | id:16, if flagged | body
 * </pre>
 */
final class MessagingProtocol {
    static final ValueLayout.OfLong WORD = JAVA_LONG_UNALIGNED.withOrder(LITTLE_ENDIAN);

    // The kinds of record.
    /** A small message. */
    static final int EAGER = 1;
    /** A large message follows. The body is its size. */
    static final int ANNOUNCEMENT = 2;
    /** The next part of it can be read. The body is an address (8), a key (4) and a length (4). */
    static final int CHUNK = 3;
    /** The sender gives up the message that it has announced, or else the next. */
    static final int CANCEL = 4;
    /** The sender is closing, and has no more messages. */
    static final int FINISH = 5;
    /** The body is the next part of the announced message. */
    static final int DATA = 6;
    /** The announced message is whole. A body is the address (8) and the key (8) of its {@link LeaseValidityWord}. */
    static final int END = 7;

    static final int HAS_ID = 1;
    static final int HAS_CHECKSUM = 2;
    static final int REQUEST = 4;
    static final int REPLY = 8;

    // The notices.
    static final int NONE = 0;
    /** The message of the last consumed record is not delivered, for want of a buffer. */
    static final int NO_BUFFER = 1;
    /** Likewise, because its checksum was wrong. */
    static final int CORRUPT = 2;
    /** Likewise, because its sender took its lease back. */
    static final int WITHDRAWN = 3;
    /** Likewise, because this end takes no new messages. */
    static final int NOT_ACCEPTING = 4;
    /** The last frame: nothing more will be consumed. */
    static final int CLOSED = 5;
    /** This end asks for the wide window. */
    static final int WINDOW_REQUEST = 6;
    /** The peer may use the wide window. */
    static final int WINDOW_GRANT = 7;
    /** This end has nothing unconsumed, and goes back to the narrow window. */
    static final int WINDOW_RETURN = 8;
    /** This end holds back the message flow, so replies should not wait for that. */
    static final int HOLDING_BACK = 9;

    static final int RESUMED = 10;

    // The fields of the handshake's terms.
    static final int FIELD_MAX_MESSAGE_BYTES = PendingConnection.FIRST_TRANSPORT_FIELD;
    static final int FIELD_MAX_CHUNK_BYTES = PendingConnection.FIRST_TRANSPORT_FIELD + 1;
    /** It is 1 if the sender takes replies in the reply flow. */
    static final int FIELD_TAKES_REPLY_FLOW = PendingConnection.FIRST_TRANSPORT_FIELD + 2;

    static final int HEADER_BYTES = 8;
    static final int ID_BYTES = 16;
    static final int CHUNK_BODY_BYTES = 16;
    static final int MAX_EAGER_BYTES = 8192;
    static final int MAX_CHUNK_BYTES = 1 << 20;
    static final int END_BODY_BYTES = 16;

    // What a sender may have unconsumed in one flow.
    static final int MAX_RECORDS = 4096;
    static final int MAX_FRAMES = 32;
    /** The limit on records that are not small messages. */
    static final int MAX_PART_RECORDS = 256;

    static final int NARROW_WINDOW_BYTES = 2 * Connector.FRAME_BYTES;
    static final int WIDE_WINDOW_BYTES = MAX_FRAMES * Connector.FRAME_BYTES;

    private static final int COUNT_BITS = 13;
    private static final int COUNT_MASK = (1 << COUNT_BITS) - 1;
    private static final int REPLY_FLOW = 1 << (2 * COUNT_BITS);
    private static final int CONTROL_SHIFT = 2 * COUNT_BITS + 1;

    private MessagingProtocol() {}

    /** Returns the immediate of a frame of the message flow, without the count of the reply flow. */
    static int tag(int control, long consumed) {
        return control << CONTROL_SHIFT | ((int) consumed & COUNT_MASK);
    }

    static int tag(int control, boolean isReplyFlow, long messagesConsumed, long repliesConsumed) {
        return tag(control, messagesConsumed)
                | (isReplyFlow ? REPLY_FLOW : 0)
                | ((int) repliesConsumed & COUNT_MASK) << COUNT_BITS;
    }

    static int control(int tag) {
        return tag >>> CONTROL_SHIFT;
    }

    /** Whether it is of the message flow, and has no notice. */
    static boolean isPlain(int tag) {
        return tag >>> (2 * COUNT_BITS) == 0;
    }

    static boolean isRefusal(int control) {
        return control >= NO_BUFFER && control <= NOT_ACCEPTING;
    }

    static boolean isReplyFlow(int tag) {
        return (tag & REPLY_FLOW) != 0;
    }

    /** How many more records of one flow the immediate counts than {@code before}. */
    static int consumedSince(long before, int tag, boolean isReplyFlow) {
        return ((isReplyFlow ? tag >>> COUNT_BITS : tag) - (int) before) & COUNT_MASK;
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

    static int recordBytes(long header) {
        return recordBytes(flags(header), bodyBytes(header));
    }

    static int recordBytes(int flags, int bodyBytes) {
        return bodyOffset(flags) + ((bodyBytes + 7) & -8);
    }
}

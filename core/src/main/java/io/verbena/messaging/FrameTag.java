package io.verbena.messaging;

/**
 * The wire format of a frame's 32-bit tag, which carries acknowledgements and a control code. The two counts are the
 * low bits of how many records the frame's sender has consumed in each flow. From the high bits down:
 *
 * <pre>
 * control code:5 | the frame is of the reply flow:1 | count of the reply flow:13 | count of the message flow:13
 * </pre>
 */
final class FrameTag {
    // The control codes. "This end" is the frame's sender.
    static final int NONE = 0;
    /** Refuses the message of the last consumed record, because this end has no buffer for it. */
    static final int NO_BUFFER = 1;
    /** Refuses that message because its checksum was wrong. */
    static final int CORRUPT = 2;
    /** Refuses that message because its {@link LeaseValidityWord} had been cleared. */
    static final int WITHDRAWN = 3;
    /** Refuses that message because this end has stopped accepting. */
    static final int NOT_ACCEPTING = 4;
    /** This is the connection's last frame, and this end will consume nothing more. */
    static final int CLOSED = 5;
    /** This end asks for the wide window. */
    static final int WINDOW_REQUEST = 6;
    /** The peer may use the wide window. */
    static final int WINDOW_GRANT = 7;
    /** All of this end's records have been consumed, and it goes back to the narrow window. */
    static final int WINDOW_RETURN = 8;
    /** This end holds back the message flow, so the peer's replies should not wait for earlier messages. */
    static final int HOLDING_BACK = 9;
    /** This end consumes the message flow again. */
    static final int RESUMED = 10;

    private static final int COUNT_BITS = 13;
    private static final int COUNT_MASK = (1 << COUNT_BITS) - 1;
    private static final int REPLY_FLOW = 1 << (2 * COUNT_BITS);
    private static final int CONTROL_SHIFT = 2 * COUNT_BITS + 1;

    private FrameTag() {}

    /** Returns the tag for a connection that has no reply flow. */
    static int of(int control, long consumed) {
        return control << CONTROL_SHIFT | ((int) consumed & COUNT_MASK);
    }

    static int of(int control, boolean isReplyFlow, long messagesConsumed, long repliesConsumed) {
        return of(control, messagesConsumed)
                | (isReplyFlow ? REPLY_FLOW : 0)
                | ((int) repliesConsumed & COUNT_MASK) << COUNT_BITS;
    }

    static int control(int tag) {
        return tag >>> CONTROL_SHIFT;
    }

    /** Returns whether the frame is of the message flow, and has no control code. */
    static boolean isPlain(int tag) {
        return tag >>> (2 * COUNT_BITS) == 0;
    }

    static boolean isRefusal(int control) {
        return control >= NO_BUFFER && control <= NOT_ACCEPTING;
    }

    static boolean isReplyFlow(int tag) {
        return (tag & REPLY_FLOW) != 0;
    }

    /** Returns how many records of one flow the tag acknowledges beyond the first {@code before}. */
    static int consumedSince(long before, int tag, boolean isReplyFlow) {
        return ((isReplyFlow ? tag >>> COUNT_BITS : tag) - (int) before) & COUNT_MASK;
    }
}

package io.verbena.internal.connection;

/**
 * Why one end will not go on with a handshake.
 *
 * @param isFinal false if only this handshake is over, so that the caller may begin another
 */
public record HandshakeRefusal(boolean isFinal, String reason) {
    static final HandshakeRefusal FORGOTTEN = new HandshakeRefusal(false, "it has given up this handshake");

    static final HandshakeRefusal LONG_SEGMENTS_LOST = new HandshakeRefusal(
            false,
            "long segments get lost, so the path's MTU is below the interfaces'; lower theirs, or let ICMP through");

    private static final int MAY_RETRY = 1;
    private static final int REASON = 2;

    /** The limit makes a refusal fit the smallest MTU. */
    private static final int MAX_REASON_BYTES = 144;

    static HandshakeRefusal forGood(String reason) {
        return new HandshakeRefusal(true, reason);
    }

    static HandshakeRefusal in(HandshakeFields fields) {
        return new HandshakeRefusal(fields.number(MAY_RETRY) == 0, fields.text(REASON));
    }

    HandshakeFields fields() {
        return HandshakeFields.NONE.with(MAY_RETRY, isFinal ? 0 : 1).with(REASON, reason, MAX_REASON_BYTES);
    }
}

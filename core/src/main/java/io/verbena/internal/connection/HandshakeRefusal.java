package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import java.util.List;

/** Why one end will not go on with a handshake. */
public record HandshakeRefusal(Retry retry, String reason) {
    /** Whether the caller may begin another handshake. The positions are on the wire. */
    enum Retry {
        NEVER,
        /** Only this handshake is over. */
        AT_ONCE,
        /** The call fails, but the listener is only full or closing. */
        LATER
    }

    static final HandshakeRefusal FORGOTTEN = new HandshakeRefusal(Retry.AT_ONCE, "it has given up this handshake");
    static final HandshakeRefusal CLOSING = new HandshakeRefusal(Retry.LATER, "it is closing");

    static final HandshakeRefusal LONG_SEGMENTS_LOST = new HandshakeRefusal(
            Retry.AT_ONCE,
            "long segments get lost, so the path's MTU is below the interfaces'; lower theirs, or let ICMP through");

    private static final List<Retry> RETRIES = List.of(Retry.values());
    private static final int RETRY = 1;
    private static final int REASON = 2;

    /** The limit makes a refusal fit the smallest MTU. */
    private static final int MAX_REASON_BYTES = 144;

    static HandshakeRefusal forGood(String reason) {
        return new HandshakeRefusal(Retry.NEVER, reason);
    }

    static HandshakeRefusal of(RdmaException objection) {
        return new HandshakeRefusal(
                objection instanceof NotAcceptingException ? Retry.LATER : Retry.NEVER, objection.getMessage());
    }

    static HandshakeRefusal in(HandshakeFields fields) {
        return new HandshakeRefusal(
                RETRIES.get(Math.clamp(fields.number(RETRY), 0, RETRIES.size() - 1)), fields.text(REASON));
    }

    /** Returns whether the call fails. */
    public boolean isFinal() {
        return retry != Retry.AT_ONCE;
    }

    RdmaException toFailure(String peerName) {
        String message = "%s refuses: %s.".formatted(peerName, reason);
        return retry == Retry.LATER
                ? new NotAcceptingException(message)
                : new RdmaException(RdmaException.Kind.REFUSED, message);
    }

    HandshakeFields fields() {
        return HandshakeFields.NONE.with(RETRY, RETRIES.indexOf(retry)).with(REASON, reason, MAX_REASON_BYTES);
    }
}

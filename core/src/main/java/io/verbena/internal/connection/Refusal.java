package io.verbena.internal.connection;

import java.util.List;

/** Why one end will not go on with a handshake. */
public record Refusal(Scope scope, String reason) {
    /** How much is refused. Their numbers on the wire count from 0, and an unknown one means the first. */
    public enum Scope {
        /** Any connection. */
        PEER,
        /** A connection on this device. */
        PATH,
        /** Only this handshake, which the sender does not know, or no longer. */
        HANDSHAKE
    }

    public static final Refusal FORGOTTEN = new Refusal(Scope.HANDSHAKE, "it has given up this handshake");

    private static final int SCOPE = 1;
    private static final int REASON = 2;
    /** So that a refusal fits the smallest MTU. */
    private static final int MAX_REASON_BYTES = 144;

    private static final List<Scope> SCOPES = List.of(Scope.values());

    static Refusal in(HandshakeFields terms) {
        long scope = terms.number(SCOPE);
        return new Refusal(
                SCOPES.get(scope < 0 || scope >= SCOPES.size() ? 0 : (int) scope),
                String.join(" ", terms.lines(REASON)));
    }

    HandshakeFields terms() {
        return HandshakeFields.NONE.with(SCOPE, SCOPES.indexOf(scope)).with(REASON, reason, MAX_REASON_BYTES);
    }
}

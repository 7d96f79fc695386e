package io.verbena.internal.connection;

import io.verbena.base.RdmaException;

/** A refusal by a peer that is shutting down or full. Nothing was delivered, and its address may accept the same later. */
public final class NotAcceptingException extends RdmaException {
    private static final long serialVersionUID = 1;

    public NotAcceptingException(String message) {
        super(Kind.REFUSED, message);
    }
}

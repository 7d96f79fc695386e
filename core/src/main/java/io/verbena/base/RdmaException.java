package io.verbena.base;

/** A failure. */
public final class RdmaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public RdmaException(String message) {
        super(message);
    }
}

package io.verbena.base;

import org.jspecify.annotations.Nullable;

/**
 * Thrown when the machine, a device or a peer could not do what was asked. The message names the cause and the remedy.
 * A mistake in the calling program throws {@link IllegalArgumentException} or {@link IllegalStateException} instead.
 */
public class RdmaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Classifies a failure by what a program can do about it. Later releases may add members. */
    public enum Kind {
        /** A device, port or driver is missing, down or forbidden. Try another device. */
        UNAVAILABLE,
        /** The device lacks a capability. */
        UNSUPPORTED,
        /** A limit was reached. The same call can succeed once resources have been released. */
        EXHAUSTED,
        /** The peer rejected this connection or message. A retry helps only if the peer was full or closing. */
        REFUSED,
        /** A deadline passed. The operation may still have taken effect. */
        TIMED_OUT,
        /** The connection has ended. Connect again. */
        DISCONNECTED,
        /** The failure fits no other kind. */
        FAILED,
        /** The server has answered a request with an error. The message ends with the server's reason. */
        SERVER_ERROR
    }

    private final Kind kind;

    public RdmaException(Kind kind, String message) {
        this(kind, message, null);
    }

    public RdmaException(Kind kind, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.kind = kind;
    }

    public final Kind kind() {
        return kind;
    }

    @Override
    public final String getMessage() {
        return String.valueOf(super.getMessage());
    }
}

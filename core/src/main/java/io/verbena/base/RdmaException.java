package io.verbena.base;

import org.jspecify.annotations.Nullable;

/**
 * The machine, a device or a peer could not do what was asked. The message names the cause and the remedy. A mistake
 * in the calling program is an {@link IllegalArgumentException} or an {@link IllegalStateException} instead.
 */
public class RdmaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** What a program can do about a failure. Later releases may add members. */
    public enum Kind {
        /** A device, port or driver is missing, down or forbidden. Try another. */
        UNAVAILABLE,
        /** The device lacks a capability. */
        UNSUPPORTED,
        /** A limit was reached. The call can work once something has been released. */
        EXHAUSTED,
        /** A peer will not take this connection or message. Trying again as it is will not help. */
        REFUSED,
        /** A deadline passed. What was under way may have happened all the same. */
        TIMED_OUT,
        /** The connection has ended. Connect again. */
        DISCONNECTED,
        /** Anything else. */
        FAILED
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

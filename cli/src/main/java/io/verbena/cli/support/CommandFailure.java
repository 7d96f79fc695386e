package io.verbena.cli.support;

import org.jspecify.annotations.Nullable;

/** Ends a command with status 1. The message names the cause and the remedy. */
public final class CommandFailure extends RuntimeException {
    private static final long serialVersionUID = 1;

    public CommandFailure(String message) {
        super(message);
    }

    public CommandFailure(String message, @Nullable Throwable cause) {
        super(message, cause);
    }
}

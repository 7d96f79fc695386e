package io.verbena.cli.support;

import io.verbena.base.RdmaException;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Ends a command with status 1. The message names the cause and the remedy. */
public final class CommandFailure extends RuntimeException {
    private static final long serialVersionUID = 1;
    private static final int REPORTED_FRAMES = 5;

    public CommandFailure(String message) {
        super(message);
    }

    public CommandFailure(String message, @Nullable Throwable cause) {
        super(message, cause);
    }

    /** Returns whether the failure's message is meant for users, which that of a bug is not. */
    public static boolean explainsItself(Throwable failure) {
        return failure instanceof CommandFailure
                || failure instanceof RdmaException
                || failure instanceof IllegalArgumentException;
    }

    /** Describes a failure for a report. For a bug it adds where it was thrown, since it may not happen again. */
    public static String describe(Throwable failure) {
        if (explainsItself(failure)) return String.valueOf(failure.getMessage());
        return Arrays.stream(failure.getStackTrace())
                .limit(REPORTED_FRAMES)
                .map(frame -> " at " + frame)
                .collect(Collectors.joining("", failure.toString(), ""));
    }
}

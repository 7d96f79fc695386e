package io.verbena.internal.util;

import java.util.List;
import java.util.regex.Pattern;

/** Makes text from a peer safe for a message or a log: nothing in it can forge a line, or steer a terminal. */
public final class PrintableText {
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");
    private static final int MAX_CAUSES = 8;

    private PrintableText() {}

    public static List<String> linesOf(String text) {
        return text.lines()
                .map(line -> UNPRINTABLE.matcher(line).replaceAll("?"))
                .toList();
    }

    public static String oneLineOf(String text) {
        return String.join(" ", linesOf(text));
    }

    /** Returns an exception with the same stacks, and with printable texts, for a log. */
    public static Throwable copyOf(Throwable failure) {
        return copyOf(failure, MAX_CAUSES);
    }

    private static Throwable copyOf(Throwable failure, int causesLeft) {
        Throwable cause = causesLeft == 0 ? null : failure.getCause();
        var copy = new Exception(oneLineOf(failure.toString()), cause == null ? null : copyOf(cause, causesLeft - 1));
        copy.setStackTrace(failure.getStackTrace());
        return copy;
    }
}

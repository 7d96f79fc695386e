package io.verbena.cli.support;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;

/** A line of progress on standard error that overwrites itself. It shows only on a terminal. */
public final class StatusLine implements AutoCloseable {
    private static final String ERASE_LINE = "\r\033[K";
    private static final long REFRESH_NANOS = 100_000_000;

    private final boolean isShown = isErrorATerminal();
    private final PrintWriter errors;
    private long shownAt = System.nanoTime() - REFRESH_NANOS;

    public StatusLine(PrintWriter errors) {
        this.errors = errors;
    }

    /** The JDK's console describes only standard input and output, which may be redirected while this is not. */
    private static boolean isErrorATerminal() {
        try {
            return Files.readSymbolicLink(Path.of("/proc/self/fd/2")).toString().matches("/dev/(pts/|tty).*");
        } catch (IOException _) {
            return false;
        }
    }

    public void show(String text) {
        if (System.nanoTime() - shownAt < REFRESH_NANOS) return;
        shownAt = System.nanoTime();
        print(text);
    }

    private void print(String text) {
        if (!isShown) return;
        errors.print(ERASE_LINE + text);
        errors.flush();
    }

    @Override
    public void close() {
        print("");
    }
}

package io.verbena.cli.perf;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.cli.support.CommandFailure;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** Reads an input on a thread of its own, so that the measuring thread can wait for a line with a timeout. */
final class InputLines {
    /** Holds true for a line, and false for the end of the input. */
    private final BlockingQueue<Boolean> events = new ArrayBlockingQueue<>(1);

    InputLines(InputStream input) {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                readToEnd(input);
                events.put(false);
            } catch (InterruptedException _) {
                Thread.currentThread().interrupt();
            }
        });
    }

    private void readToEnd(InputStream input) throws InterruptedException {
        try {
            for (int next = input.read(); next >= 0; next = input.read()) {
                if (next == '\n') events.put(true);
            }
        } catch (IOException _) {
            // An input that cannot be read has ended too.
        }
    }

    /** Returns false if the input has ended. Runs {@code whileWaiting} after each interval in which no line came. */
    boolean awaitLine(Duration interval, Runnable whileWaiting) {
        try {
            while (true) {
                Boolean isLine = events.poll(interval.toNanos(), NANOSECONDS);
                if (isLine != null) return isLine;
                whileWaiting.run();
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new CommandFailure("Interrupted while waiting for input.", interrupted);
        }
    }
}

package io.verbena.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.util.ServiceLoop;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Writes the wire trace, which has one JSON line for each operation. Every write appends whole lines, so several
 * processes can share a file. Thread-safe.
 */
public final class WireTrace {
    private static final int FLUSH_BYTES = 256 << 10;
    private static final Duration FLUSH_INTERVAL = Duration.ofMillis(100);

    private final Path file;
    private final LongSupplier clock;
    private final String origin;
    private final StringBuilder lines = new StringBuilder();
    private final CountDownLatch closing = new CountDownLatch(1);
    private final Thread atExit = Thread.ofPlatform().unstarted(this::onExit);

    /** Null once the trace has stopped. Not a channel, because an interrupt of the user's thread would close that. */
    private @Nullable FileOutputStream output;

    private boolean isExiting;

    /** Starts a trace. If the file cannot be written, the trace stops and logs a warning. */
    public static WireTrace open(Path file, String tag, LongSupplier clock) {
        var trace = new WireTrace(file, tag, clock);
        trace.start();
        return trace;
    }

    private WireTrace(Path file, String tag, LongSupplier clock) {
        this.file = file;
        this.clock = clock;
        this.origin = ",\"tag\":" + quoted(tag) + ",\"pid\":"
                + ProcessHandle.current().pid() + ",\"op\":\"";
    }

    /** Returns the text as a JSON string of ASCII characters. */
    public static String quoted(String text) {
        return text.chars()
                .mapToObj(unit -> unit < ' ' || unit > '~' || unit == '"' || unit == '\\'
                        ? "\\u%04x".formatted(unit)
                        : Character.toString(unit))
                .collect(Collectors.joining("", "\"", "\""));
    }

    private synchronized void start() {
        try {
            output = new FileOutputStream(file.toFile(), true);
            if (endsInMidLine()) lines.append('\n');
            Runtime.getRuntime().addShutdownHook(atExit);
        } catch (IOException failure) {
            stop(failure);
            return;
        } catch (IllegalStateException _) {
            isExiting = true;
        }
        Thread.ofPlatform()
                .daemon()
                .name("verbena-trace")
                .start(new ServiceLoop(
                        WireTrace.class,
                        "Flushing the trace has failed, and goes on.",
                        this::flushAfterInterval,
                        () -> {}));
    }

    /** Returns whether the file's last line is incomplete, as after a crash or a full disk. */
    private boolean endsInMidLine() throws IOException {
        if (!Files.isRegularFile(file) || !Files.isReadable(file) || Files.size(file) == 0) return false;
        try (var input = new RandomAccessFile(file.toFile(), "r")) {
            input.seek(input.length() - 1);
            return input.read() != '\n';
        }
    }

    /**
     * Appends a line. {@code self} and {@code node} must be JSON values, and {@code operation} must need no escaping.
     */
    public synchronized void record(String operation, String self, String node, long bytes) {
        if (output == null) return;
        int start = lines.length();
        try {
            lines.append("{\"v\":1,\"t\":")
                    .append(clock.getAsLong())
                    .append(origin)
                    .append(operation);
            lines.append("\",\"self\":").append(self).append(",\"node\":").append(node);
            lines.append(",\"bytes\":").append(bytes).append("}\n");
        } catch (RuntimeException | Error failure) {
            lines.setLength(start); // A partial line would corrupt the next line too.
            throw failure;
        }
        if (lines.length() >= FLUSH_BYTES || isExiting) flush();
    }

    /** Returns false once the trace has stopped. If a flush throws, its lines stay for the next flush. */
    private boolean flushAfterInterval() {
        try {
            if (closing.await(FLUSH_INTERVAL.toMillis(), MILLISECONDS)) return false;
        } catch (InterruptedException _) {
            // Only closing ends this thread.
        }
        flush();
        return true;
    }

    private synchronized void onExit() {
        isExiting = true;
        flush();
    }

    private synchronized void flush() {
        try {
            if (output != null && !lines.isEmpty())
                output.write(lines.toString().getBytes(UTF_8));
        } catch (IOException failure) {
            stop(failure);
        }
        lines.setLength(0);
    }

    private void stop(@Nullable IOException failure) {
        closing.countDown();
        try (FileOutputStream _ = output) {
            output = null;
        } catch (IOException late) {
            if (failure == null) warn(late);
        }
        if (failure != null) warn(failure);
    }

    private void warn(IOException failure) {
        System.getLogger(WireTrace.class.getName())
                .log(
                        Level.WARNING,
                        "The trace has stopped: cannot write %s (%s). Check its folder and the disk's space."
                                .formatted(file, failure.getMessage()));
    }

    public synchronized void close() {
        flush();
        stop(null);
        try {
            Runtime.getRuntime().removeShutdownHook(atExit);
        } catch (IllegalStateException _) {
            // The JVM is exiting.
        }
    }
}

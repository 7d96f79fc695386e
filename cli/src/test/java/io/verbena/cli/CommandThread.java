package io.verbena.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.cli.pipe.StandardStreams;
import io.verbena.testing.ChildProcess;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.Pipe;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.stream.Stream;

/** A command that runs on a thread of this JVM, and looks to a test like a process. */
final class CommandThread extends Process {
    static final Path DEV_NULL = Path.of("/dev/null");

    /** The threads that a command starts inherit this, so their log records count as its standard error too. */
    private static final InheritableThreadLocal<PrintWriter> STANDARD_ERROR = new InheritableThreadLocal<>();

    /** Those threads also join this group, so that an uncaught exception shows in standard error, as in a process. */
    private static final ThreadGroup COMMANDS = new ThreadGroup("commands") {
        @Override
        public void uncaughtException(Thread thread, Throwable failure) {
            PrintWriter errors = STANDARD_ERROR.get();
            if (errors != null) failure.printStackTrace(errors);
            super.uncaughtException(thread, failure);
        }
    };

    static {
        Logger.getLogger("").addHandler(new ToStandardError());
    }

    private final Pipe output = newPipe();
    private final Pipe errors = newPipe();
    private final CountDownLatch ended = new CountDownLatch(1);
    private final Thread thread;
    private final ChildProcess child;
    private volatile int status = -1;

    CommandThread(String arguments) {
        this(arguments, DEV_NULL, DEV_NULL);
    }

    /** The two files stand in for the standard input and standard output of {@code pipe}. */
    CommandThread(String arguments, Path from, Path to) {
        thread = Thread.ofPlatform().group(COMMANDS).daemon().start(() -> run(arguments.split(" ", -1), from, to));
        child = new ChildProcess(List.of("verbena", arguments), this);
    }

    private static Pipe newPipe() {
        try {
            return Pipe.open();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private void run(String[] arguments, Path from, Path to) {
        try (var out = new PrintWriter(Channels.newOutputStream(output.sink()), true, UTF_8);
                var err = new PrintWriter(Channels.newOutputStream(errors.sink()), true, UTF_8);
                var source = new FileInputStream(from.toFile());
                var target = new FileOutputStream(to.toFile())) {
            STANDARD_ERROR.set(err);
            status = Verbena.commandLine(new StandardStreams(source, target, to))
                    .setOut(out)
                    .setErr(err)
                    .execute(arguments);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        } finally {
            ended.countDown();
        }
    }

    Thread thread() {
        return thread;
    }

    ChildProcess child() {
        return child;
    }

    @Override
    public OutputStream getOutputStream() {
        return OutputStream.nullOutputStream();
    }

    @Override
    public InputStream getInputStream() {
        return Channels.newInputStream(output.source());
    }

    @Override
    public InputStream getErrorStream() {
        return Channels.newInputStream(errors.source());
    }

    @Override
    public int waitFor() throws InterruptedException {
        ended.await();
        return status;
    }

    @Override
    public boolean waitFor(long timeout, TimeUnit unit) throws InterruptedException {
        return ended.await(timeout, unit);
    }

    @Override
    public int exitValue() {
        if (ended.getCount() > 0) throw new IllegalThreadStateException("The command is still running.");
        return status;
    }

    /** A thread cannot be killed, so one that ignores the interrupt is left to end with the JVM. */
    @Override
    public void destroy() {
        thread.interrupt();
    }

    /** The future is already complete, so that closing a {@link ChildProcess} never waits for a thread that is stuck. */
    @Override
    public CompletableFuture<Process> onExit() {
        return CompletableFuture.completedFuture(this);
    }

    @Override
    public Stream<ProcessHandle> descendants() {
        return Stream.empty();
    }

    private static final class ToStandardError extends Handler {
        @Override
        public void publish(LogRecord record) {
            PrintWriter errors = STANDARD_ERROR.get();
            if (errors == null) return;
            errors.println(new SimpleFormatter().formatMessage(record));
            if (record.getThrown() != null) record.getThrown().printStackTrace(errors);
        }

        @Override
        public void flush() {}

        @Override
        public void close() {}
    }
}

package io.verbena.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A real child process for a test. Every wait on it has a deadline, and closing it kills it and its descendants. */
public final class ChildProcess implements AutoCloseable {
    private static final Duration TIMEOUT = Duration.ofSeconds(Long.getLong("verbena.test.timeout", 60));

    private final List<String> command;
    private final Process process;
    private final Lines output;
    private final Lines errors;

    /** Wraps a process that is already running. The command is used only in failure messages. */
    public ChildProcess(List<String> command, Process process) {
        this.command = command;
        this.process = process;
        output = new Lines(process.inputReader(UTF_8));
        errors = new Lines(process.errorReader(UTF_8));
    }

    public static ChildProcess start(ProcessBuilder builder) {
        try {
            return new ChildProcess(builder.command(), builder.start());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public static ChildProcess start(List<String> command) {
        return start(new ProcessBuilder(command));
    }

    public static ChildProcess java(Class<?> main, String... arguments) {
        return start(javaCommand(main, arguments));
    }

    /** Returns the command that runs {@code main} on this JDK and class path, in a JVM tuned to start quickly. */
    public static List<String> javaCommand(Class<?> main, String... arguments) {
        List<String> command = new ArrayList<>(List.of(
                javaExecutable(),
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-XX:-UsePerfData",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
        command.addAll(List.of(arguments));
        return command;
    }

    public static String javaExecutable() {
        return Path.of(System.getProperty("java.home"), "bin", "java").toString();
    }

    /** Returns the command prefixed with a wrapper, such as {@code unshare -n}. */
    public static List<String> under(List<String> wrapper, List<String> command) {
        return Stream.concat(wrapper.stream(), command.stream()).toList();
    }

    /** Quotes a command for a shell. */
    public static String quote(List<String> command) {
        return command.stream()
                .map(word -> "'" + word.replace("'", "'\\''") + "'")
                .collect(Collectors.joining(" "));
    }

    public long pid() {
        return process.pid();
    }

    public ProcessHandle handle() {
        return process.toHandle();
    }

    public void println(String line) throws IOException {
        process.getOutputStream().write((line + "\n").getBytes(UTF_8));
        process.getOutputStream().flush();
    }

    /** Waits for the next line of standard output that has this prefix, and returns the rest of it. */
    public String awaitOutput(String prefix) throws InterruptedException {
        return output.await(prefix);
    }

    /** Like {@link #awaitOutput}, for standard error. */
    public String awaitError(String prefix) throws InterruptedException {
        return errors.await(prefix);
    }

    public List<String> output() {
        return output.all();
    }

    public List<String> errors() {
        return errors.all();
    }

    /** Returns the exit status, once all output has been read. */
    public int awaitExit() throws InterruptedException {
        return awaitExit(TIMEOUT);
    }

    public int awaitExit(Duration timeout) throws InterruptedException {
        if (!process.waitFor(timeout)) throw new AssertionError("Still running: " + this);
        output.reader.join(TIMEOUT);
        errors.reader.join(TIMEOUT);
        return process.exitValue();
    }

    /** Waits for the process to exit, and fails unless its status is 0. */
    public ChildProcess awaitSuccess() throws InterruptedException {
        if (awaitExit() != 0) throw new AssertionError("Exit status " + process.exitValue() + ": " + this);
        return this;
    }

    /** Sends SIGKILL, and waits for the process to exit. */
    public void kill() throws InterruptedException {
        process.toHandle().destroyForcibly();
        awaitExit();
    }

    /** Sends SIGSTOP, and returns once every thread has stopped. */
    public void pause() throws InterruptedException {
        signal("STOP");
        long deadline = System.nanoTime() + TIMEOUT.toNanos();
        while (!isStopped()) {
            if (System.nanoTime() - deadline > 0) throw new AssertionError("Not stopped: " + this);
            Thread.sleep(1);
        }
    }

    private boolean isStopped() {
        try (Stream<Path> threads = Files.list(Path.of("/proc", Long.toString(pid()), "task"))) {
            for (Path thread : threads.toList()) {
                if (!Files.readString(thread.resolve("status")).contains("State:\tT")) return false;
            }
            return true;
        } catch (IOException _) {
            return false; // A thread has ended after it was listed, so the list is out of date.
        }
    }

    public void resume() throws InterruptedException {
        signal("CONT");
    }

    private void signal(String name) throws InterruptedException {
        try (ChildProcess kill = start(List.of("sh", "-c", "kill -" + name + " " + pid()))) {
            kill.awaitSuccess();
        }
    }

    @Override
    public void close() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly().onExit().join();
    }

    @Override
    public String toString() {
        List<String> shortened =
                command.stream().map(word -> word.length() > 200 ? "..." : word).toList();
        return "%s%n-- output:%n%s%n-- errors:%n%s"
                .formatted(String.join(" ", shortened), String.join("\n", output()), String.join("\n", errors()));
    }

    /** Collects the lines of one of the child's output streams, on a thread of its own. */
    private final class Lines {
        private final List<String> lines = new ArrayList<>();
        private final Thread reader;
        private int examined;
        private boolean hasEnded;

        Lines(BufferedReader stream) {
            reader = Thread.ofPlatform().daemon().start(() -> read(stream));
        }

        private void read(BufferedReader stream) {
            try (stream) {
                stream.lines().forEach(this::add);
            } catch (IOException | UncheckedIOException _) {
                // Killing the child closes its streams.
            }
            synchronized (this) {
                hasEnded = true;
                notifyAll();
            }
        }

        private synchronized void add(String line) {
            lines.add(line);
            notifyAll();
        }

        synchronized List<String> all() {
            return List.copyOf(lines);
        }

        String await(String prefix) throws InterruptedException {
            long deadline = System.nanoTime() + TIMEOUT.toNanos();
            synchronized (this) {
                while (examined < lines.size() || (!hasEnded && deadline - System.nanoTime() > 0)) {
                    if (examined == lines.size()) NANOSECONDS.timedWait(this, deadline - System.nanoTime());
                    else if (lines.get(examined++).startsWith(prefix))
                        return lines.get(examined - 1).substring(prefix.length());
                }
            }
            throw new AssertionError("No line begins with '" + prefix + "': " + ChildProcess.this);
        }
    }
}

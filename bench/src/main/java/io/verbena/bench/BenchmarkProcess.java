package io.verbena.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A long-lived child process that takes commands as lines on its standard input, and sleeps between them. It starts
 * with its first command, and again with the first command after {@link #stop}.
 */
final class BenchmarkProcess {
    private static final int ANSWER_SECONDS = 120;
    private static final int EXIT_SECONDS = 3;
    private static final int MAX_ERROR_CHARACTERS = 2000;

    private final Supplier<List<String>> command;
    private final Map<String, String> environment;
    private @Nullable Started started;

    /** An empty element of {@code lines} stands for the end of the output. */
    private record Started(Process process, BlockingQueue<Optional<String>> lines, Path errors) {}

    BenchmarkProcess(Supplier<List<String>> command, Map<String, String> environment) {
        this.command = command;
        this.environment = environment;
    }

    boolean isStarted() {
        return started != null;
    }

    /** Starts the process if need be, and returns it with its descendants. */
    List<ProcessHandle> tree() {
        Process process = start().process;
        return Stream.concat(Stream.of(process.toHandle()), process.descendants())
                .toList();
    }

    private Started start() {
        if (started != null) return started;
        try {
            Path errors = Files.createTempFile("verbena-bench", ".err");
            var builder = new ProcessBuilder(command.get()).redirectError(errors.toFile());
            builder.environment().putAll(environment);
            var fresh = new Started(builder.start(), new LinkedBlockingQueue<>(), errors);
            Thread.ofPlatform().daemon().start(() -> readOutput(fresh));
            started = fresh;
            return fresh;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static void readOutput(Started from) {
        try (BufferedReader output = from.process.inputReader(UTF_8)) {
            for (String line = output.readLine(); line != null; line = output.readLine())
                from.lines.add(Optional.of(line));
        } catch (IOException _) {
            // Stopping the process closes its output, which is an end like any other.
        }
        from.lines.add(Optional.empty());
    }

    void send(String line) {
        Started current = start();
        try {
            current.process.getOutputStream().write((line + "\n").getBytes(UTF_8));
            current.process.getOutputStream().flush();
        } catch (IOException _) {
            throw failure(current, "has ended", List.of());
        }
    }

    /** Returns the next line of output that is an answer, and skips headers and warnings. */
    String receive(Predicate<String> isAnswer) {
        Started current = start();
        List<String> skipped = new ArrayList<>();
        long deadline = System.nanoTime() + SECONDS.toNanos(ANSWER_SECONDS);
        try {
            while (true) {
                Optional<String> line = current.lines.poll(deadline - System.nanoTime(), NANOSECONDS);
                if (line == null) throw failure(current, "did not answer in time", skipped);
                if (line.isEmpty()) throw failure(current, "has ended", skipped);
                if (isAnswer.test(line.get())) return line.get();
                skipped.add(line.get());
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("Interrupted while waiting for a benchmark.", interrupted);
        }
    }

    private IllegalStateException failure(Started failed, String what, List<String> output) {
        try {
            String said = (String.join("\n", output) + "\n" + Files.readString(failed.errors)).strip();
            return new IllegalStateException("%s %s: %s"
                    .formatted(
                            String.join(" ", command.get()),
                            what,
                            said.substring(0, Math.min(said.length(), MAX_ERROR_CHARACTERS))));
        } catch (IOException unreadable) {
            throw new UncheckedIOException(unreadable);
        }
    }

    /** Ends the input, which ends a healthy process, and then kills whatever is left of it and its descendants. */
    void stop() {
        if (started == null) return;
        List<ProcessHandle> tree = tree();
        Started stopped = started;
        started = null;
        try {
            stopped.process.getOutputStream().close();
        } catch (IOException _) {
            // The process has ended already.
        }
        stopped.process
                .onExit()
                .completeOnTimeout(stopped.process, EXIT_SECONDS, SECONDS)
                .join();
        tree.forEach(ProcessHandle::destroyForcibly);
        try {
            Files.delete(stopped.errors);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}

package io.verbena.bench;

import static java.util.concurrent.TimeUnit.MINUTES;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A child process whose output goes to files, so that no reader thread in this JVM competes with it for a core. */
final class Subprocess implements AutoCloseable {
    private static final int TIMEOUT_MINUTES = 5;

    private final List<String> command;
    private final Path output;
    private final Path errors;
    private final Process process;

    Subprocess(List<String> command, Map<String, String> environment) {
        try {
            this.command = command;
            output = Files.createTempFile("verbena-bench", ".out");
            errors = Files.createTempFile("verbena-bench", ".err");
            var builder =
                    new ProcessBuilder(command).redirectOutput(output.toFile()).redirectError(errors.toFile());
            builder.environment().putAll(environment);
            process = builder.start();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Returns the command for a benchmark whose first argument is the seconds for which it measures. */
    static List<String> java(Class<?> main, double seconds, String... arguments) {
        return java(
                List.of(),
                main,
                Stream.concat(Stream.of(Double.toString(seconds)), Stream.of(arguments))
                        .toList());
    }

    static List<String> java(List<String> options, Class<?> main, List<String> arguments) {
        return java(options, System.getProperty("java.class.path"), main, arguments);
    }

    static List<String> java(List<String> options, String classPath, Class<?> main, List<String> arguments) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED"));
        command.addAll(options);
        command.addAll(List.of("-cp", classPath, main.getName()));
        command.addAll(arguments);
        return command;
    }

    static String lastLineOf(List<String> command, Map<String, String> environment) {
        try (var process = new Subprocess(command, environment)) {
            return process.awaitLines().getLast();
        }
    }

    /** Waits for the process to exit, and returns its output. Throws if the process failed or printed nothing. */
    List<String> awaitLines() {
        try {
            Process ended = process.onExit()
                    .completeOnTimeout(process, TIMEOUT_MINUTES, MINUTES)
                    .join();
            List<String> lines = Files.readAllLines(output);
            if (!ended.isAlive() && ended.exitValue() == 0 && !lines.isEmpty()) return lines;
            throw new IllegalStateException(
                    "%s failed: %s %s".formatted(String.join(" ", command), lines, Files.readString(errors)));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
        try {
            Files.delete(output);
            Files.delete(errors);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}

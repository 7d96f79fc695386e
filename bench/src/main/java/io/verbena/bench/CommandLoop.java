package io.verbena.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;

/**
 * The main loop of a long-lived benchmark. Each line of standard input asks for one measurement, and ends with its
 * duration in seconds. The answer is a line with the microseconds per operation. Between commands the loop sleeps.
 */
final class CommandLoop {
    private static final long KEEP_ALIVE_SECONDS = 1;

    /** How long the set-up may take, and how long a command may overrun. */
    private static final long TIMEOUT_SECONDS = 90;

    interface Benchmark {
        /** Returns the microseconds per operation. {@code words} is the command without its duration. */
        double measure(List<String> words, double seconds) throws Exception;

        /** Runs once a second between commands, for transports that take a silent peer for dead. */
        default void keepAlive() throws Exception {}
    }

    private CommandLoop() {}

    /** Ends the process when its input ends, because the transports' threads would keep it alive. */
    static void serve(Callable<Benchmark> setUp) throws Exception {
        haltOnFailureOrWithParent();
        BlockingQueue<Optional<String>> commands = readInput();
        Benchmark benchmark = within(0, setUp);
        while (true) {
            Optional<String> command = commands.poll(KEEP_ALIVE_SECONDS, SECONDS);
            if (command == null) {
                within(0, () -> {
                    benchmark.keepAlive();
                    return benchmark;
                });
            } else if (command.isPresent()) {
                List<String> words = List.of(command.get().strip().split(" +", -1));
                double seconds = Double.parseDouble(words.getLast());
                System.out.println(within(
                        seconds, () -> benchmark.measure(words.subList(0, words.size() - 1), seconds)));
            } else {
                Runtime.getRuntime().halt(0);
            }
        }
    }

    /** Makes sure that a process that busy-polls does not outlive its parent, or one of its own threads' failure. */
    static void haltOnFailureOrWithParent() {
        Thread.setDefaultUncaughtExceptionHandler((_, failure) -> halt(failure));
        ProcessHandle.current().parent().ifPresent(parent -> {
            var _ = parent.onExit().thenRun(() -> Runtime.getRuntime().halt(1));
        });
    }

    @SuppressWarnings("CatchAndPrintStackTrace")
    static void halt(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    /** Another thread keeps the deadline, so that the measured loops need not read the clock. */
    private static <T> T within(double seconds, Callable<T> work) throws Exception {
        var done = new CompletableFuture<Boolean>();
        var _ = done.orTimeout((long) seconds + TIMEOUT_SECONDS, SECONDS).exceptionally(timeout -> {
            halt(new IllegalStateException("The benchmark is stuck.", timeout));
            return false;
        });
        T result = work.call();
        done.complete(true);
        return result;
    }

    /** An empty element stands for the end of the input. */
    private static BlockingQueue<Optional<String>> readInput() {
        BlockingQueue<Optional<String>> commands = new ArrayBlockingQueue<>(1);
        Thread.ofPlatform().daemon().start(() -> {
            try (var input = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
                for (String line = input.readLine(); line != null; line = input.readLine())
                    commands.put(Optional.of(line));
                commands.put(Optional.empty());
            } catch (IOException | InterruptedException failure) {
                halt(failure);
            }
        });
        return commands;
    }
}

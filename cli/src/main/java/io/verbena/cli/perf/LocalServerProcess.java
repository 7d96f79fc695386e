package io.verbena.cli.perf;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.cli.Verbena;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** A {@link PerfServer} in a child JVM. The child exits when its standard input ends, so it never outlives this JVM. */
final class LocalServerProcess implements AutoCloseable {
    static final String OPTION = "--until-input-ends";

    private static final String READY = "listening on ";
    private static final int MIN_START_SECONDS = 60;
    private static final int EXIT_SECONDS = 5;

    private final CompletableFuture<HostPort> address = new CompletableFuture<>();
    private final Process process;
    private volatile @Nullable String firstWarning;

    LocalServerProcess(List<String> flags) throws IOException {
        List<String> command = new ArrayList<>(
                List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        // Tuning options apply to both ends. Agents and recordings are left out, because they hold ports and files.
        ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
                .filter(option ->
                        option.matches("-(X|D(?!com\\.sun\\.management)).*") && !option.contains("FlightRecord"))
                .forEach(command::add);
        command.addAll(List.of("--enable-native-access=ALL-UNNAMED", "-cp", System.getProperty("java.class.path")));
        String loopback = HostPort.of(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .toString();
        command.addAll(List.of(Verbena.class.getName(), "perf", OPTION, "--listen", loopback));
        command.addAll(flags);
        process = new ProcessBuilder(command).redirectErrorStream(true).start();
        Thread.ofPlatform().daemon().start(this::readOutput);
    }

    /** Called in the child process. */
    static void exitWhenInputEnds() {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException _) {
                // A read error also means that the parent has gone.
            }
            System.exit(1);
        });
    }

    /**
     * Collects the child's address and its first warning. Once the child listens, its failures reach the client over
     * TCP, but its devices' warnings appear only in this output.
     */
    private void readOutput() {
        String last = "it printed nothing";
        try (BufferedReader output = process.inputReader(UTF_8)) {
            for (String line = output.readLine(); line != null; line = output.readLine()) {
                if (line.startsWith(READY))
                    address.complete(new HostPort.ToConnectTo().convert(line.substring(READY.length())));
                else if (address.isDone() && firstWarning == null && isWarning(line)) firstWarning = line;
                last = line;
            }
        } catch (IOException failure) {
            last = failure.toString();
        }
        address.completeExceptionally(new CommandFailure(last));
    }

    private static boolean isWarning(String line) {
        return !line.startsWith("path: ") && !line.startsWith("verbena perf: ") && !line.matches("\\S+ uses port .*");
    }

    ProcessHandle handle() {
        return process.toHandle();
    }

    Optional<String> firstWarning() {
        return Optional.ofNullable(firstWarning);
    }

    HostPort address(Duration connectTimeout) throws InterruptedException {
        try {
            return address.get(Math.max(MIN_START_SECONDS, connectTimeout.toSeconds()), SECONDS);
        } catch (ExecutionException | TimeoutException failure) {
            String why = failure.getCause() == null
                    ? "it took too long; VERBENA_CONNECT_TIMEOUT can give it more than a minute"
                    : failure.getCause().getMessage();
            throw new CommandFailure(
                    "The peer process did not start (" + why + "). Try --listen and --connect by hand.", failure);
        }
    }

    @Override
    public void close() throws IOException {
        process.getOutputStream().close();
        process.onExit()
                .completeOnTimeout(process, EXIT_SECONDS, SECONDS)
                .join()
                .destroyForcibly();
    }
}

package io.verbena.examples.parameters;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.control.Coordinator;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs two servers and two trainers, each in its own process. It kills and restarts a server during training. */
public final class Demo {
    private final List<Process> processes = new ArrayList<>();
    private final int port;

    private Demo(int port) {
        this.port = port;
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        List<Path> tables =
                List.of(Files.createTempFile("embeddings", ".bin"), Files.createTempFile("embeddings", ".bin"));
        try (Coordinator coordinator =
                Coordinator.listen(ContextOptions.defaults(), new InetSocketAddress("localhost", 0))) {
            var demo = new Demo(coordinator.address().getPort());
            try {
                demo.run(tables);
            } finally {
                demo.processes.forEach(Process::destroyForcibly);
                for (Path table : tables) Files.delete(table);
            }
        }
    }

    private void run(List<Path> tables) throws IOException, InterruptedException {
        start(ParameterServer.class, "0", tables.get(0).toString());
        Process victim = start(ParameterServer.class, "1", tables.get(1).toString());
        List<Process> trainers = List.of(start(Trainer.class), start(Trainer.class));
        relayUntil(trainers, "training");

        victim.destroyForcibly().waitFor();
        System.out.println("killed server 1");
        start(ParameterServer.class, "1", tables.get(1).toString());
        relayUntil(trainers, "rejoined server 1");

        for (Process trainer : trainers) trainer.getOutputStream().close();
        relayUntil(trainers, "every row is right");

        // A newcomer takes over the id and the rows of a trainer that has left.
        trainers.getFirst().waitFor();
        Process newcomer = start(Trainer.class);
        relayUntil(List.of(newcomer), "training");
        newcomer.getOutputStream().close();
        relayUntil(List.of(newcomer), "every row is right");
    }

    private Process start(Class<?> main, String... more) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName(),
                "" + port));
        command.addAll(List.of(more));
        processes.add(new ProcessBuilder(command)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start());
        return processes.getLast();
    }

    private static void relayUntil(List<Process> trainers, String event) throws IOException {
        for (Process trainer : trainers) {
            String line;
            do {
                line = trainer.inputReader(UTF_8).readLine();
                if (line == null) throw new IllegalStateException("A trainer ended before it said '" + event + "'");
                System.out.println(line);
            } while (!line.endsWith(event));
        }
    }
}

package io.verbena.bench;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;

/**
 * Runs a benchmark of the sockets agent: a client in this process, and a server in a follower. Neither is pinned. The
 * first argument names the {@link AgentEnds}, and this JVM must have been given the agent if they include the client.
 * A measurement fails unless the counters of both processes show that its bytes took the path that those ends imply.
 */
final class AgentBenchmark implements CommandLoop.Benchmark {
    private static final double LEAD_IN_SHARE = 0.1;
    private static final Duration UPGRADE_TIMEOUT = Duration.ofSeconds(20);

    interface Connector {
        Client connect(String serverAddress) throws Exception;
    }

    interface Client {
        /** Returns the work that a command of the {@link CommandLoop} asks for. */
        Batch batch(List<String> words);
    }

    interface Action {
        void run() throws Exception;
    }

    /** Each run of {@code action} does this many operations, and each operation moves at least this many bytes. */
    record Batch(int operations, int operationBytes, Action action) {}

    private record Sample(double micros, long payloadBytes, AgentBytes atClient, AgentBytes atServer) {
        boolean isExpected(AgentEnds ends) {
            return atClient.isExpected(ends.includesClient(), ends.includesServer(), payloadBytes)
                    && atServer.isExpected(ends.includesServer(), ends.includesClient(), payloadBytes);
        }
    }

    private final AgentEnds ends;
    private final ControlChannel server;
    private final Client client;
    private long operations;

    private AgentBenchmark(AgentEnds ends, ControlChannel server, Client client) {
        this.ends = ends;
        this.server = server;
        this.client = client;
    }

    /** {@code startServer} runs in the follower, and returns the address that {@code connector} gets. */
    static void run(Class<?> main, String[] arguments, Callable<String> startServer, Connector connector)
            throws Exception {
        // Jetty and Kafka would otherwise bury the cause of a failure under the news of their start.
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "error");
        if (ControlChannel.isFollower()) {
            ControlChannel leader = ControlChannel.toLeader();
            leader.send(startServer.call());
            while (true) {
                leader.receive();
                leader.send(AgentBytes.ofThisProcess().format());
            }
        }
        CommandLoop.serve(() -> {
            AgentEnds ends = AgentEnds.parse(arguments[0]);
            ControlChannel server = ControlChannel.startFollower(ends.serverOptions(), main, arguments);
            return new AgentBenchmark(ends, server, connector.connect(server.receive()));
        });
    }

    @Override
    public double measure(List<String> words, double seconds) throws Exception {
        Batch batch = client.batch(words);
        // A connection begins on TCP, so the lead-in lasts until it has been upgraded.
        long deadline = System.nanoTime() + UPGRADE_TIMEOUT.toNanos();
        Sample leadIn;
        do leadIn = sample(batch, LEAD_IN_SHARE * seconds);
        while (ends == AgentEnds.BOTH && !leadIn.isExpected(ends) && System.nanoTime() - deadline < 0);

        Sample sample = sample(batch, seconds);
        if (sample.isExpected(ends)) return sample.micros;
        throw new IllegalStateException(
                "The bytes took the wrong path for the agent at '%s': %s.".formatted(ends.argument(), sample));
    }

    private Sample sample(Batch batch, double seconds) throws Exception {
        AgentBytes serverBefore = serverBytes();
        AgentBytes clientBefore = AgentBytes.ofThisProcess();
        operations = 0;
        double nanos = BenchmarkTimer.run(seconds, batch.operations, count -> {
            runOrHalt(batch.action);
            operations += count;
        });
        AgentBytes atClient = AgentBytes.ofThisProcess().since(clientBefore);
        return new Sample(
                nanos / 1000,
                operations * batch.operationBytes,
                atClient,
                serverBytes().since(serverBefore));
    }

    private AgentBytes serverBytes() throws IOException {
        server.send("");
        return AgentBytes.parse(server.receive());
    }

    private static void runOrHalt(Action action) {
        try {
            action.run();
        } catch (Exception failure) {
            CommandLoop.halt(failure);
        }
    }
}

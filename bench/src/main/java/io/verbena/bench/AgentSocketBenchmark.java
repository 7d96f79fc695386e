package io.verbena.bench;

import io.verbena.bench.AgentBenchmark.Batch;
import io.verbena.bench.SocketApi.Connection;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;

/**
 * Measures the JDK's sockets as an {@link AgentBenchmark}. The second argument is {@code blocking} or {@code selector}.
 * The commands are {@code lat SECONDS} for a whole round trip of 64 bytes, {@code bulk SECONDS} for a write of 64 KiB,
 * and {@code connect SECONDS} for a connection that is opened, makes one round trip and is closed.
 */
public final class AgentSocketBenchmark implements AgentBenchmark.Client {
    static final int BULK_BYTES = SocketApi.MAX_MESSAGE_BYTES;

    private static final int SMALL_BYTES = 64;
    private static final int ROUND_TRIPS_PER_BATCH = 100;

    /** The server acknowledges each batch, so that bytes which are still in buffers do not count as moved. */
    private static final int WRITES_PER_BATCH = 512;

    private interface Service {
        void serve(Connection connection) throws IOException;
    }

    private final Connection echo;
    private final Connection bulk;
    private final SocketApi shortConnections;
    private final InetSocketAddress echoOnceAddress;

    private AgentSocketBenchmark(String api, String ports) throws IOException {
        String[] port = ports.split(" ", -1);
        echo = SocketApi.named(api).connect(loopback(Integer.parseInt(port[0])));
        bulk = SocketApi.named(api).connect(loopback(Integer.parseInt(port[1])));
        shortConnections = SocketApi.named(api);
        echoOnceAddress = loopback(Integer.parseInt(port[2]));
    }

    public static void main(String[] arguments) throws Exception {
        String api = arguments[1];
        AgentBenchmark.run(
                AgentSocketBenchmark.class,
                arguments,
                () -> listen(api, AgentSocketBenchmark::echoForever) + " "
                        + listen(api, AgentSocketBenchmark::receiveForever) + " "
                        + listen(api, connection -> echo(connection, 0)),
                ports -> new AgentSocketBenchmark(api, ports));
    }

    @Override
    public Batch batch(List<String> words) {
        return switch (String.join(" ", words)) {
            case "lat" -> new Batch(ROUND_TRIPS_PER_BATCH, SMALL_BYTES, this::roundTrips);
            case "bulk" -> new Batch(WRITES_PER_BATCH, BULK_BYTES, this::bulkWrites);
            case "connect" -> new Batch(1, SMALL_BYTES, this::shortConnection);
            default -> throw new IllegalArgumentException("Ask for lat, bulk or connect, not for " + words + ".");
        };
    }

    private void roundTrips() throws IOException {
        for (int i = 0; i < ROUND_TRIPS_PER_BATCH; i++) roundTrip(echo, i);
    }

    private void bulkWrites() throws IOException {
        for (int i = 0; i < WRITES_PER_BATCH; i++) bulk.send(BULK_BYTES, i);
        bulk.receive(SMALL_BYTES, WRITES_PER_BATCH);
    }

    /** The server closes first, so that connections in TIME_WAIT do not use up the client's ports. */
    private void shortConnection() throws IOException {
        try (Connection connection = shortConnections.connect(echoOnceAddress)) {
            roundTrip(connection, 0);
            connection.awaitEnd();
        }
    }

    private static void roundTrip(Connection connection, long sequence) throws IOException {
        connection.send(SMALL_BYTES, sequence);
        connection.receive(SMALL_BYTES, sequence);
    }

    /** Serves one connection after another on a thread of its own, and returns the port. */
    private static int listen(String apiName, Service service) throws IOException {
        SocketApi api = SocketApi.named(apiName);
        int port = api.listen(loopback(0));
        Thread.ofPlatform().daemon().start(() -> {
            try {
                while (true) {
                    try (Connection connection = api.accept()) {
                        service.serve(connection);
                    }
                }
            } catch (EOFException _) {
                // A server's connections end with its client, which is no failure.
            } catch (IOException failure) {
                CommandLoop.halt(failure);
            }
        });
        return port;
    }

    private static void echoForever(Connection connection) throws IOException {
        while (true) echoBatch(connection);
    }

    private static void echoBatch(Connection connection) throws IOException {
        for (int i = 0; i < ROUND_TRIPS_PER_BATCH; i++) echo(connection, i);
    }

    private static void echo(Connection connection, long sequence) throws IOException {
        connection.receive(SMALL_BYTES, sequence);
        connection.send(SMALL_BYTES, sequence);
    }

    private static void receiveForever(Connection connection) throws IOException {
        while (true) {
            for (int i = 0; i < WRITES_PER_BATCH; i++) connection.receive(BULK_BYTES, i);
            connection.send(SMALL_BYTES, WRITES_PER_BATCH);
        }
    }

    private static InetSocketAddress loopback(int port) {
        return new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    }
}

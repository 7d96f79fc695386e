package io.verbena.bench;

import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.Stream;

/**
 * Measures a messaging server that has many idle peers and one busy peer. Prints the busy peer's latency in
 * microseconds or, with {@code memory}, the KiB of heap and native memory for each end of an idle connection.
 */
public final class IdlePeersBenchmark {
    private static final int BATCH = 25;
    private static final int ROUND_TRIPS = 1000;

    private static final byte[] PING = new byte[8];

    private int echoes;
    private int targetEchoes;

    private IdlePeersBenchmark() {}

    public static void main(String[] arguments) {
        double seconds = Double.parseDouble(arguments[0]);
        ContextOptions options = ContextOptions.builder().device(arguments[1]).build();
        int count = Integer.parseInt(arguments[2]);
        var benchmark = new IdlePeersBenchmark();
        // Nothing is closed, because a thousand graceful closes would only make the run longer.
        Endpoint server =
                Endpoint.open(Context.open(options), message -> message.sender().trySend(PING));
        Endpoint busy = Endpoint.open(Context.open(options), benchmark::onEcho);
        Context shared = Context.open(options);
        EndpointOptions small =
                EndpointOptions.builder().maxPeers(1).receiveDepth(2).build();
        List<Endpoint> idle = Stream.generate(() -> Endpoint.open(shared, small, benchmark::onEcho))
                .limit(count)
                .toList();
        Peer peer = benchmark.connectAndEcho(server, List.of(busy)).getFirst();
        long memoryBefore = memoryInUse();
        for (int first = 0; first < count; first += BATCH)
            benchmark.connectAndEcho(server, idle.subList(first, Math.min(count, first + BATCH)));
        double figure = arguments[3].equals("memory")
                ? (memoryInUse() - memoryBefore) / 1024.0 / (2 * count)
                : benchmark.latencyMicros(seconds, server, busy, peer);
        if (server.counters().get("peers.current") != idle.size() + 1)
            throw new IllegalStateException("Peers were lost");

        System.out.println(figure);
    }

    /** Connects each client, and waits until the server has echoed one message from each. */
    private List<Peer> connectAndEcho(Endpoint server, List<Endpoint> clients) {
        List<Peer> peers =
                clients.stream().map(client -> client.connect(server.address())).toList();
        peers.forEach(peer -> peer.trySend(PING));
        for (int end = echoes + clients.size(); echoes < end; ) {
            server.poll();
            clients.forEach(Endpoint::poll);
            peers.forEach(peer -> peer.failure().ifPresent(failure -> {
                throw failure;
            }));
        }
        return peers;
    }

    private void onEcho(Message message) {
        if (++echoes < targetEchoes) message.sender().trySend(PING);
    }

    private double latencyMicros(double seconds, Endpoint server, Endpoint busy, Peer peer) {
        BenchmarkTimer.startPeerThread(() -> {
            while (true) server.poll();
        });
        IntConsumer pingPong = roundTrips -> {
            targetEchoes = echoes + roundTrips;
            peer.trySend(PING);
            while (echoes < targetEchoes) busy.poll();
        };
        // Warm up long enough to compile the handshake code too, and measure long enough to include keep-alives.
        BenchmarkTimer.nanosPerOperation(3, ROUND_TRIPS, pingPong);
        return BenchmarkTimer.nanosPerOperation(Math.max(3, seconds), ROUND_TRIPS, pingPong) / 2000;
    }

    private static long memoryInUse() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed()
                + ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                        .mapToLong(BufferPoolMXBean::getMemoryUsed)
                        .sum();
    }
}

package io.verbena.bench;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.RequestServer;
import io.verbena.transport.Context;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * Measures a request of 64 bytes that is made just after eight sends of 8 MiB to the same server. The argument says what
 * the request travels on: the {@code shared} connection, a {@code connection} of its own, or an {@code endpoint} of its
 * own. The {@link CommandLoop}'s command is {@code SECONDS}, and its answer is the mean latency.
 */
public final class BesideLargeSendsBenchmark implements CommandLoop.Benchmark {
    private static final int LARGE_SENDS = 8;
    private static final Duration TIMEOUT = Duration.ofSeconds(30);

    /** The server ends when this channel closes, which the garbage collector would do to a forgotten one. */
    private final ControlChannel server;

    private final byte[] large = new byte[8 << 20];
    private final BlockingPeer bulk;
    private final BlockingPeer urgent;

    private BesideLargeSendsBenchmark(String... arguments) throws IOException, InterruptedException {
        server = ControlChannel.startFollower(BesideLargeSendsBenchmark.class, arguments);
        EndpointAddress address = EndpointAddress.parse(server.receive());
        BlockingEndpoint endpoint = BlockingEndpoint.open();
        bulk = endpoint.connect(address);
        urgent = switch (arguments[0]) {
            case "shared" -> bulk;
            case "connection" -> endpoint.openConnection(address);
            default -> BlockingEndpoint.open().connect(address);
        };
        ExpectedDevice.check(endpoint.context(), urgent.path());
    }

    public static void main(String[] arguments) throws Exception {
        if (!ControlChannel.isFollower()) {
            CommandLoop.serve(() -> new BesideLargeSendsBenchmark(arguments));
            return;
        }
        ControlChannel control = ControlChannel.toLeader();
        var local = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        control.send(RequestServer.start(Context.open(), local, _ -> new byte[64])
                .endpoint()
                .address());
        control.receive();
    }

    @Override
    public double measure(List<String> words, double seconds) throws InterruptedException {
        long waitedNanos = 0;
        int rounds = 0;
        for (long start = System.nanoTime(); rounds == 0 || System.nanoTime() - start < seconds * 1e9; rounds++) {
            List<CompletableFuture<Long>> sends = IntStream.range(0, LARGE_SENDS)
                    .mapToObj(_ -> bulk.sendAsync(large, TIMEOUT))
                    .toList();
            long askedAt = System.nanoTime();
            urgent.request(new byte[64], TIMEOUT).close();
            waitedNanos += System.nanoTime() - askedAt;
            sends.forEach(CompletableFuture::join);
        }
        return waitedNanos / 1000.0 / rounds;
    }
}

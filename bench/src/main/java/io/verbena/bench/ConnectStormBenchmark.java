package io.verbena.bench;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.EndpointHandler;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.transport.Context;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Prints the microseconds per peer when many connect at once to a listener in another process and send it a message, or when
 * they close at once. Smaller crowds warm both JVMs up first. It fails unless every peer gets the best device. The arguments are the seconds;
 * {@code tcp} or {@code address} for the two ways to connect, or {@code close}; and the count.
 */
public final class ConnectStormBenchmark implements EndpointHandler {
    /** Each context stands for a process, with its own devices and their threads. */
    private static final int CALLERS_PER_CONTEXT = 100;

    private static final int WARM_UP_ROUNDS = 12;
    private static final int WARM_UP_PEERS = 400;

    private int delivered;
    private int disconnected;

    private ConnectStormBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        int count = Integer.parseInt(arguments[2]);
        if (arguments[1].equals("listen")) {
            listen(count);
            return;
        }
        String java = ProcessHandle.current().info().command().orElseThrow();
        Process listener = new ProcessBuilder(
                        java,
                        "--enable-native-access=ALL-UNNAMED",
                        "-cp",
                        System.getProperty("java.class.path"),
                        ConnectStormBenchmark.class.getName(),
                        "0",
                        "listen",
                        arguments[2])
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        try {
            int port = Integer.parseInt(listener.inputReader().readLine());
            EndpointAddress address =
                    EndpointAddress.parse(listener.inputReader().readLine());
            for (int i = 0; i < WARM_UP_ROUNDS; i++)
                new ConnectStormBenchmark().run(arguments[1], WARM_UP_PEERS, port, address);
            System.out.println(new ConnectStormBenchmark().run(arguments[1], count, port, address) / 1000.0 / count);
        } finally {
            listener.destroyForcibly();
        }
    }

    /** It ends with its parent, whose pipe then closes. */
    private static void listen(int count) throws IOException {
        EndpointOptions options = EndpointOptions.builder()
                .maxPeers(count + WARM_UP_PEERS)
                .inboxDepth(count + WARM_UP_ROUNDS * WARM_UP_PEERS + 1)
                .build();
        BlockingEndpoint endpoint = BlockingEndpoint.open(Context.open(), options);
        System.out.println(endpoint.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .getPort());
        System.out.println(endpoint.address());
        var _ = System.in.read();
    }

    private long run(String kind, int count, int port, EndpointAddress address) {
        List<Context> hosts = Stream.generate(Context::open)
                .limit(Math.ceilDiv(count, CALLERS_PER_CONTEXT))
                .toList();
        try {
            EndpointOptions small =
                    EndpointOptions.builder().maxPeers(1).receiveDepth(2).build();
            List<Endpoint> callers = IntStream.range(0, count)
                    .mapToObj(i -> Endpoint.open(hosts.get(i / CALLERS_PER_CONTEXT), small, this))
                    .toList();

            long start = System.nanoTime();
            for (Endpoint caller : callers) {
                if (kind.equals("address")) caller.connect(address);
                else caller.connect("127.0.0.1", port);
            }
            pollUntil(callers, () -> delivered == count);
            long connectedAt = System.nanoTime();
            callers.forEach(caller -> caller.peers().forEach(Peer::close));
            pollUntil(callers, () -> disconnected == count);
            return kind.equals("close") ? System.nanoTime() - connectedAt : connectedAt - start;
        } finally {
            hosts.forEach(Context::abort);
        }
    }

    /** The connect and close timeouts bound the wait, because a failure throws. */
    private static void pollUntil(List<Endpoint> callers, BooleanSupplier condition) {
        while (!condition.getAsBoolean()) callers.forEach(Endpoint::poll);
    }

    @Override
    public void onMessage(Message message) {}

    @Override
    public void onConnected(Peer peer) {
        if (!peer.path().orElseThrow().passedOver().isEmpty())
            throw new IllegalStateException("A peer got " + peer.path());
        peer.trySend(new byte[1]);
    }

    @Override
    public void onSent(Peer peer, long handle) {
        delivered++;
    }

    @Override
    public void onDisconnected(Peer peer) {
        if (peer.failure().isPresent()) throw peer.failure().get();
        disconnected++;
    }
}

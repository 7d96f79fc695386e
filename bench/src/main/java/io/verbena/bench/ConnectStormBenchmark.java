package io.verbena.bench;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.EndpointHandler;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Prints the microseconds per peer when many connect to one listener at once, or close at once, in a cold JVM. It fails unless
 * every peer gets {@code shm}. The arguments are the seconds; {@code tcp} or {@code address} for the two ways to connect, or
 * {@code close}; and the count.
 */
public final class ConnectStormBenchmark implements EndpointHandler {
    /** Each context stands for a process, with its own devices and their threads. */
private static final int CALLERS_PER_CONTEXT = 100;

private int connected;
    private int disconnected;

    private ConnectStormBenchmark() {}

    public static void main(String[] arguments) {
        int count = Integer.parseInt(arguments[2]);
        System.out.println(new ConnectStormBenchmark().run(arguments[1], count) / 1000.0 / count);
    }

    private long run(String kind, int count) {
        List<Context> hosts = Stream.generate(Context::open).limit(Math.ceilDiv(count, CALLERS_PER_CONTEXT)).toList();
try (Context far = Context.open()) {
            BlockingEndpoint listener = BlockingEndpoint.open(far, EndpointOptions.builder().maxPeers(count).build());
            int port = listener.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)).getPort();
            EndpointAddress address = listener.address();
            EndpointOptions small = EndpointOptions.builder().maxPeers(1).receiveDepth(2).build();
            List<Endpoint> callers = IntStream.range(0, count).mapToObj(i -> Endpoint.open(hosts.get(i / CALLERS_PER_CONTEXT), small, this)).toList();

            long start = System.nanoTime();
            for (Endpoint caller : callers) {
                if (kind.equals("address")) caller.connect(address);
                else caller.connect("127.0.0.1", port);
            }
            pollUntil(callers, () -> connected == count && listener.counters().get("peers.current") == count);
            long connectedAt = System.nanoTime();
            callers.forEach(caller -> caller.peers().forEach(Peer::close));
            pollUntil(callers, () -> disconnected == count && listener.counters().get("peers.current") == 0);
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
        if (!peer.path().orElseThrow().device().equals("shm")) throw new IllegalStateException("A peer got " + peer.path());
        connected++;
    }

    @Override
    public void onDisconnected(Peer peer) {
        if (peer.failure().isPresent()) throw peer.failure().get();
        disconnected++;
    }
}

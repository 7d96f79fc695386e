package io.verbena.bench;

import io.verbena.base.Access;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.Peer;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Prints the microseconds per peer, stream, queue pair, registration or lookup on {@code shm}, when there are many. The
 * arguments are the seconds, the kind of item and the count.
 */
public final class ScalingBenchmark {
    private static final CompletionHandler CHECK = Completion::checkSuccess;
    private static final QueuePairOptions SHALLOW =
            QueuePairOptions.builder().sendDepth(4).receiveDepth(4).build();
    private static final Duration TIMEOUT = Duration.ofSeconds(10);
    private static final int SLICE_BYTES = 64;
    private static final long MIN_WARM_UP_NANOS = 2_000_000_000;

    private record ShmPeer(Device device, ProtectionDomain domain, CompletionQueue completions, Region memory)
            implements AutoCloseable {
        static ShmPeer open(int slices) {
            Device device = Device.open("shm");
            ProtectionDomain domain = device.newDomain();
            return new ShmPeer(
                    device,
                    domain,
                    device.newCompletionQueue(1 << 17),
                    domain.allocate((long) slices * SLICE_BYTES, Access.LOCAL_WRITE));
        }

        RcQueuePair newPair() {
            return domain.newRcQueuePair(completions, SHALLOW);
        }

        List<Region> slices(int count) {
            return IntStream.range(0, count)
                    .mapToObj(i -> domain.register(memory, (long) i * SLICE_BYTES, SLICE_BYTES, Access.REMOTE_READ))
                    .toList();
        }

        @Override
        public void close() {
            device.close();
        }
    }

    private ScalingBenchmark() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        int count = Integer.parseInt(arguments[2]);
        double nanos;
        long start = System.nanoTime();
        do {
            // Only the last pass counts, which runs after the JIT compiler has warmed up.
            boolean isWarm = System.nanoTime() - start > MIN_WARM_UP_NANOS;
            nanos = switch (arguments[1]) {
                case "peers" -> connectPeers(count);
                case "streams" -> connectStreams(count);
                case "pairs" -> connectPairs(count);
                case "registrations" -> register(count);
                case "lookups" -> lookUp(count);
                default -> untilFirstMessage();
            };
            if (isWarm || arguments[1].equals("start")) break;
        } while (true);
        System.out.println(nanos / count / 1000);
    }

    private static long connectPeers(int count) {
        try (Context near = Context.open();
                Context far = Context.open()) {
            Endpoint server = Endpoint.open(far, _ -> {});
            EndpointOptions small = EndpointOptions.builder()
                    .maxPeers(1)
                    .receiveDepth(2)
                    .closeTimeout(Duration.ofMillis(10))
                    .build();
            List<Endpoint> clients = Stream.generate(() -> Endpoint.open(near, small, _ -> {}))
                    .limit(count)
                    .toList();
            long start = System.nanoTime();
            for (Endpoint client : clients) {
                Peer peer = client.connect(server.address());
                while (peer.state() == ConnectionState.CONNECTING) {
                    client.poll();
                    server.poll();
                }
                peer.failure().ifPresent(failure -> {
                    throw failure;
                });
            }
            long nanos = System.nanoTime() - start;
            Stream.concat(Stream.of(server), clients.stream())
                    .forEach(endpoint -> endpoint.peers().forEach(Peer::abort));
            return nanos;
        }
    }

    private static long connectStreams(int count) throws IOException {
        try (BlockingStreamEndpoint client = BlockingStreamEndpoint.open();
                BlockingStreamEndpoint server = BlockingStreamEndpoint.open()) {
            ServerStreamChannel listener = server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            long start = System.nanoTime();
            for (int i = 0; i < count; i++) {
                client.connect("127.0.0.1", listener.address().getPort());
                listener.accept();
            }
            long nanos = System.nanoTime() - start;
            if (client.counters().get("streams.rdma") != count) throw new IllegalStateException("Some fell back");
            return nanos;
        }
    }

    /** Creates and connects each queue pair, and sends one message on it. */
    private static long connectPairs(int count) {
        try (ShmPeer near = ShmPeer.open(1);
                ShmPeer far = ShmPeer.open(1)) {
            long start = System.nanoTime();
            for (int i = 0; i < count; i++) {
                RcQueuePair sender = near.newPair();
                RcQueuePair receiver = far.newPair();
                sender.connect(receiver.address());
                receiver.connect(sender.address());
                receiver.tryReceive(0, far.memory, 0, Long.BYTES);
                sender.trySend(0, near.memory, 0, Long.BYTES);
                for (int done = 0; done < 2; ) done += far.completions.poll(CHECK, 1) + near.completions.poll(CHECK, 1);
            }
            return System.nanoTime() - start;
        }
    }

    private static long register(int count) {
        try (ShmPeer end = ShmPeer.open(count)) {
            long start = System.nanoTime();
            end.slices(count).forEach(Region::close);
            return System.nanoTime() - start;
        }
    }

    /** Registers the regions, and times one READ from each. */
    private static double lookUp(int count) {
        try (ShmPeer near = ShmPeer.open(1);
                ShmPeer far = ShmPeer.open(count)) {
            RcQueuePair reader = near.newPair();
            RcQueuePair target = far.newPair();
            reader.connect(target.address());
            target.connect(reader.address());
            List<RemoteRegion> regions =
                    far.slices(count).stream().map(Region::remote).toList();
            return count
                    * BenchmarkTimer.nanosPerOperation(0.5, count, _ -> {
                        for (RemoteRegion region : regions) {
                            reader.tryRead(0, near.memory, 0, Long.BYTES, region, 0);
                            while (near.completions.poll(CHECK, 1) == 0) far.completions.poll(CHECK, 1);
                        }
                    });
        }
    }

    /** Returns the nanoseconds from the JVM's start until the first message has arrived. */
    private static double untilFirstMessage() throws InterruptedException {
        try (BlockingEndpoint server = BlockingEndpoint.open();
                BlockingEndpoint client = BlockingEndpoint.open()) {
            client.connect(server.address()).send(new byte[1], TIMEOUT);
            server.receive(TIMEOUT).orElseThrow().close();
            long now = System.currentTimeMillis();
            return (now - ManagementFactory.getRuntimeMXBean().getStartTime()) * 1e6;
        }
    }
}

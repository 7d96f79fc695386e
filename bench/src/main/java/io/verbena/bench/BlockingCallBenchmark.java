package io.verbena.bench;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.atomic.LongAdder;

/**
 * Measures blocking round trips between eight client threads and eight server threads, over {@code tcp}, {@code stream}
 * or {@code msg}. The clients share one endpoint, and the servers share another. Prints the elapsed microseconds
 * divided by the number of round trips.
 */
public final class BlockingCallBenchmark {
    private static final int CALLERS = 8;
    private static final int BYTES = 8;
    private static final Duration WARM_UP = Duration.ofSeconds(3);
    private static final Duration TIMEOUT = Duration.ofSeconds(30);
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    private interface BlockingAction {
        void run() throws IOException, InterruptedException;
    }

    private final LongAdder trips = new LongAdder();

    private BlockingCallBenchmark() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        var callers = new BlockingCallBenchmark();
        switch (arguments[1]) {
            case "tcp" -> callers.onTcp();
            case "stream" -> callers.onStreams();
            default -> callers.onMessages();
        }
        Thread.sleep(WARM_UP);
        long start = System.nanoTime();
        long before = callers.trips.sum();
        Thread.sleep((long) (1000 * Double.parseDouble(arguments[0])));
        System.out.println((System.nanoTime() - start) / 1000.0 / (callers.trips.sum() - before));
    }

    private void onTcp() throws IOException {
        try (ServerSocketChannel listener = ServerSocketChannel.open().bind(ANY_PORT)) {
            for (int i = 0; i < CALLERS; i++)
                pingPong(
                        SocketChannel.open(listener.getLocalAddress())
                                .setOption(StandardSocketOptions.TCP_NODELAY, true),
                        listener.accept().setOption(StandardSocketOptions.TCP_NODELAY, true));
        }
    }

    private void onStreams() throws IOException {
        BlockingStreamEndpoint clients = BlockingStreamEndpoint.open();
        ServerStreamChannel listener = BlockingStreamEndpoint.open().listen(ANY_PORT);
        for (int i = 0; i < CALLERS; i++) {
            StreamChannel near = clients.connect("127.0.0.1", listener.address().getPort());
            pingPong(near, listener.accept());
        }
    }

    private void pingPong(ByteChannel near, ByteChannel far) {
        ByteBuffer question = ByteBuffer.allocateDirect(BYTES);
        ByteBuffer answer = ByteBuffer.allocateDirect(BYTES);
        repeat(() -> {
            near.write(question.clear());
            for (question.clear(); question.hasRemaining(); ) near.read(question);
            trips.increment();
        });
        repeat(() -> {
            far.read(answer.clear());
            far.write(answer.flip());
        });
    }

    private void onMessages() throws InterruptedException {
        BlockingEndpoint server = BlockingEndpoint.open();
        BlockingPeer peer = BlockingEndpoint.open().connect(server.address());
        byte[] bytes = new byte[BYTES];
        for (int i = 0; i < CALLERS; i++) {
            repeat(() -> {
                peer.request(bytes, TIMEOUT).close();
                trips.increment();
            });
            repeat(() -> {
                try (ReceivedMessage request = server.receive(TIMEOUT).orElseThrow()) {
                    request.reply(bytes, TIMEOUT);
                }
            });
        }
    }

    private static void repeat(BlockingAction action) {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                while (true) action.run();
            } catch (IOException | InterruptedException | RuntimeException failure) {
                System.err.println("A caller has failed: " + failure);
                Runtime.getRuntime().halt(1);
            }
        });
    }
}

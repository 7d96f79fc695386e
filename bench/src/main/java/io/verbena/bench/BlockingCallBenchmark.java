package io.verbena.bench;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.messaging.RequestClient;
import io.verbena.messaging.RequestServer;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.transport.Context;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.LongAdder;

/**
 * Measures blocking requests and replies of 64 bytes between two unpinned processes. The arguments are the transport,
 * which is {@code msg}, {@code service}, {@code stream}, {@code unix} or {@code tcp}, and the number of callers. The
 * server has a thread for each caller, except for {@code service}, which is a request server and its client. Messaging's
 * callers share one connection, and the others have one each. The {@link CommandLoop}'s
 * command is {@code SECONDS}, and its answer is the elapsed time divided by the calls of all callers.
 */
public final class BlockingCallBenchmark implements CommandLoop.Benchmark {
    private static final int BYTES = 64;
    private static final double LEAD_IN_SHARE = 0.2;
    private static final Duration TIMEOUT = Duration.ofSeconds(30);
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    private interface BlockingAction {
        void run() throws Exception;
    }

    /** The server ends when this channel closes, which the garbage collector would do to a forgotten one. */
    private final ControlChannel server;

    private final LongAdder calls = new LongAdder();

    /** The callers and the main thread meet here before and after each measurement. */
    private final Phaser barrier = new Phaser(1);

    private volatile boolean isMeasuring;

    private BlockingCallBenchmark(ControlChannel server) {
        this.server = server;
    }

    public static void main(String[] arguments) throws Exception {
        String transport = arguments[0];
        int callers = Integer.parseInt(arguments[1]);
        if (ControlChannel.isFollower()) {
            ControlChannel control = ControlChannel.toLeader();
            if (transport.equals("msg")) serveMessages(callers, control);
            else if (transport.equals("service")) serveRequests(control);
            else serveChannels(transport, callers, control);
            control.receive();
            return;
        }
        CommandLoop.serve(() -> {
            var client =
                    new BlockingCallBenchmark(ControlChannel.startFollower(BlockingCallBenchmark.class, arguments));
            String address = client.server.receive();
            if (transport.equals("msg")) client.callByMessages(callers, address);
            else if (transport.equals("service")) client.callByClient(callers, Integer.parseInt(address));
            else client.callByChannels(transport, callers, address);
            return client;
        });
    }

    @Override
    public double measure(List<String> words, double seconds) throws InterruptedException {
        isMeasuring = true;
        barrier.arriveAndAwaitAdvance();
        Thread.sleep(Duration.ofNanos((long) (LEAD_IN_SHARE * seconds * 1e9)));
        long start = System.nanoTime();
        long before = calls.sum();
        do Thread.sleep(Duration.ofNanos((long) (seconds * 1e9)));
        while (calls.sum() == before);
        double micros = (System.nanoTime() - start) / 1000.0 / (calls.sum() - before);
        isMeasuring = false;
        barrier.arriveAndAwaitAdvance();
        return micros;
    }

    private static void serveMessages(int callers, ControlChannel control) throws IOException {
        BlockingEndpoint endpoint = BlockingEndpoint.open();
        for (int i = 0; i < callers; i++) {
            repeat(() -> {
                try (ReceivedMessage request = endpoint.receive(TIMEOUT).orElse(null)) {
                    if (request != null) request.reply(request.toByteArray(), TIMEOUT);
                }
            });
        }
        control.send(endpoint.address());
    }

    private void callByMessages(int callers, String address) throws InterruptedException {
        BlockingEndpoint endpoint = BlockingEndpoint.open();
        BlockingPeer peer = endpoint.connect(EndpointAddress.parse(address));
        ExpectedDevice.check(endpoint.context(), peer.path());
        startRequesters(callers, peer::request);
    }

    private static void serveRequests(ControlChannel control) throws IOException {
        control.send(RequestServer.start(Context.open(), ANY_PORT, ReceivedMessage::toByteArray)
                .address()
                .getPort());
    }

    private void callByClient(int callers, int port) throws InterruptedException {
        BlockingEndpoint endpoint = BlockingEndpoint.open();
        RequestClient client =
                RequestClient.open(endpoint, ANY_PORT.getAddress().getHostAddress(), port);
        client.request(new byte[BYTES], TIMEOUT).close();
        ExpectedDevice.check(endpoint.context(), client.peer().orElseThrow().path());
        startRequesters(callers, client::request);
    }

    private interface Requester {
        ReceivedMessage request(byte[] bytes, Duration timeout) throws InterruptedException;
    }

    private void startRequesters(int callers, Requester requester) {
        for (int i = 0; i < callers; i++) {
            byte[] question = new byte[BYTES];
            startCaller(sequence -> {
                Payload.write(question, sequence);
                try (ReceivedMessage reply = requester.request(question, TIMEOUT)) {
                    Payload.check(reply.segment(), 0, BYTES, sequence);
                }
            });
        }
    }

    private static void serveChannels(String transport, int callers, ControlChannel control) throws IOException {
        if (transport.equals("stream")) {
            ServerStreamChannel listener = BlockingStreamEndpoint.open().listen(ANY_PORT);
            control.send(listener.address().getPort());
            for (int i = 0; i < callers; i++) echo(listener.accept());
        } else if (transport.equals("unix")) {
            try (ServerSocketChannel listener =
                    ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(null)) {
                Path path = ((UnixDomainSocketAddress) listener.getLocalAddress()).getPath();
                control.send(path);
                for (int i = 0; i < callers; i++) echo(listener.accept());
                Files.delete(path);
            }
        } else {
            try (ServerSocketChannel listener = ServerSocketChannel.open().bind(ANY_PORT, callers)) {
                control.send(listener.socket().getLocalPort());
                for (int i = 0; i < callers; i++)
                    echo(listener.accept().setOption(StandardSocketOptions.TCP_NODELAY, true));
            }
        }
    }

    private static void echo(ByteChannel channel) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(BYTES);
        repeat(() -> {
            readFully(channel, buffer);
            channel.write(buffer.flip());
        });
    }

    private void callByChannels(String transport, int callers, String address) throws Exception {
        Callable<ByteChannel> connect = connector(transport, address);
        for (int i = 0; i < callers; i++) {
            ByteChannel channel = connect.call();
            ByteBuffer buffer = ByteBuffer.allocateDirect(BYTES);
            MemorySegment bytes = MemorySegment.ofBuffer(buffer);
            startCaller(sequence -> {
                Payload.write(bytes, 0, BYTES, sequence);
                channel.write(buffer.clear());
                readFully(channel, buffer);
                Payload.check(bytes, 0, BYTES, sequence);
            });
        }
    }

    private static Callable<ByteChannel> connector(String transport, String address) {
        if (transport.equals("unix")) return () -> SocketChannel.open(UnixDomainSocketAddress.of(address));
        var server = new InetSocketAddress(ANY_PORT.getAddress(), Integer.parseInt(address));
        if (transport.equals("tcp"))
            return () -> SocketChannel.open(server).setOption(StandardSocketOptions.TCP_NODELAY, true);
        BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
        return () -> endpoint.connect(server.getAddress().getHostAddress(), server.getPort());
    }

    private static void readFully(ByteChannel channel, ByteBuffer buffer) throws IOException {
        for (buffer.clear(); buffer.hasRemaining(); ) {
            if (channel.read(buffer) < 0) throw new EOFException("The other process has closed the connection.");
        }
    }

    private interface Call {
        void run(long sequence) throws IOException, InterruptedException;
    }

    private void startCaller(Call call) {
        barrier.register();
        repeat(() -> {
            barrier.arriveAndAwaitAdvance();
            for (long sequence = 0; isMeasuring; sequence++) {
                call.run(sequence);
                calls.increment();
            }
            barrier.arriveAndAwaitAdvance();
        });
    }

    private static void repeat(BlockingAction action) {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                while (true) action.run();
            } catch (EOFException ended) {
                // A server's connections end with its client, which is no failure.
                if (!ControlChannel.isFollower()) CommandLoop.halt(ended);
            } catch (Exception failure) {
                CommandLoop.halt(failure);
            }
        });
    }
}

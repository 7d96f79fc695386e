package io.verbena.stream;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.testing.ByteMutator;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.HexFormat;

/**
 * A server or a client for the tests of discovery, which obeys the lines of its standard input. The argument, if any,
 * is its device. A client sends {@code ping}, and a server answers with all that it has received.
 */
final class DiscoveryProcess {
    private static final int RESPONDER_PORT = 18516;

    private final Context context;
    private final BlockingStreamEndpoint endpoint;
    private ServerStreamChannel listener;

    private DiscoveryProcess(String device) {
        context = Context.open(Testbed.options().device(device).build());
        endpoint = BlockingStreamEndpoint.open(context, PolledHost.options().build());
    }

    public static void main(String[] arguments) throws Exception {
        var process = new DiscoveryProcess(arguments.length == 0 ? "auto" : arguments[0]);
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine())
            System.out.println(process.obey(line.split(" ", -1)));
    }

    private String obey(String[] words) throws Exception {
        InetSocketAddress address =
                words.length < 3 ? null : new InetSocketAddress(words[1], Integer.parseInt(words[2]));
        switch (words[0]) {
            case "close" -> listener.close();
            case "abort" -> endpoint.abort();
            case "listen" -> {
                listen(address);
                return "listening";
            }
            case "listen-plain" -> {
                listenPlain(address);
                return "listening";
            }
            case "occupy" -> occupyResponderPort();
            case "garbage" -> sendGarbage(address.getAddress());
            case "connect" -> {
                return connect(address);
            }
            case "connect-polled" -> {
                return connectPolled(address, Duration.parse(words[3]), Duration.parse(words[4]));
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "done";
    }

    private void listen(InetSocketAddress address) throws IOException {
        ServerStreamChannel opened = endpoint.listen(address);
        listener = opened;
        var _ = LoopbackServer.inBackground(() -> {
            while (true) {
                StreamChannel client = opened.accept();
                var _ = LoopbackServer.inBackground(() -> {
                    try (client) {
                        client.outputStream().write(client.inputStream().readAllBytes());
                    }
                    return null;
                });
            }
        });
    }

    /** Each answer also tells the number of its connection. */
    private static void listenPlain(InetSocketAddress address) throws IOException {
        var plain = new ServerSocket(address.getPort(), 50, address.getAddress());
        var _ = LoopbackServer.inBackground(() -> {
            for (int count = 1; ; count++) {
                try (Socket client = plain.accept()) {
                    client.getOutputStream().write(client.getInputStream().readAllBytes());
                    client.getOutputStream().write((" " + count).getBytes(UTF_8));
                }
            }
        });
    }

    private static void occupyResponderPort() throws IOException {
        var socket = new DatagramSocket(RESPONDER_PORT);
        var _ = LoopbackServer.inBackground(() -> {
            while (true) socket.receive(new DatagramPacket(new byte[1], 1));
        });
    }

    /** Follows each damaged question with a sound one, and waits for the answer to that. */
    private static void sendGarbage(InetAddress host) throws IOException {
        try (var socket = new DatagramSocket()) {
            socket.setSoTimeout((int) Testbed.PATIENCE.toMillis());
            for (int seed = 0; seed < 1000; seed++) {
                String rest = "00%016x00000000000000000000ffff%s0001"
                        .formatted(seed + 1, HexFormat.of().formatHex(host.getAddress()));
                byte[] sound = HexFormat.of().parseHex("565242440100" + rest + "0000");
                byte[] damaged = ByteMutator.mutate(sound, seed);
                socket.send(new DatagramPacket(damaged, damaged.length, host, RESPONDER_PORT));
                socket.send(new DatagramPacket(sound, sound.length, host, RESPONDER_PORT));
                var answer = new DatagramPacket(new byte[sound.length], sound.length);
                do socket.receive(answer);
                while (!HexFormat.of().formatHex(answer.getData()).equals("565242440101" + rest + "0000"));
            }
        }
    }

    private String connect(InetSocketAddress server) throws IOException {
        try (StreamChannel channel = endpoint.connect(server.getHostString(), server.getPort(), Hello.DISCOVER)) {
            channel.outputStream().write("ping".getBytes(UTF_8));
            channel.shutdownOutput();
            return "got " + new String(channel.inputStream().readAllBytes(), UTF_8) + " by " + channel.path();
        }
    }

    /** Once its TCP connection stands and its question is out, the client is too busy to poll for {@code stall}. */
    private String connectPolled(InetSocketAddress server, Duration timeout, Duration stall) throws Exception {
        try (var polled = StreamEndpoint.open(context)) {
            int[] sockets = {0};
            SocketChannel first = SocketChannel.open();
            StreamSocket socket = polled.connect(
                    () -> sockets[0]++ == 0 ? first : SocketChannel.open(), server, Hello.DISCOVER, timeout, _ -> {});
            while (!first.isConnected() && socket.failure().isEmpty()) polled.poll();
            Thread.sleep(stall);
            while (socket.path().isEmpty() && socket.failure().isEmpty()) polled.await(Testbed.SHORT_TIMEOUT);
            String outcome = socket.path().map(Object::toString).orElseGet(() -> "" + socket.failure());
            polled.abort();
            return "got socket " + sockets[0] + " by " + outcome;
        }
    }
}

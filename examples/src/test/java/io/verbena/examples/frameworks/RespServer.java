package io.verbena.examples.frameworks;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Enough of Redis on a Verbena listener for SET and GET of single lines. It closes the connection in place of answering the
 * first GET, so that its client has to connect again. An earlier close would race with the client's write of that GET.
 */
final class RespServer implements AutoCloseable {
    private final BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
    private final Map<String, String> values = new HashMap<>();
    private int gets;

    RespServer(InetSocketAddress address) throws IOException {
        ServerStreamChannel listener = endpoint.listen(address);
        Thread.ofPlatform().daemon().start(() -> {
            try {
                while (true) {
                    try (StreamChannel client = listener.accept()) {
                        serve(client);
                    }
                }
            } catch (IOException _) {
                // The server has been closed.
            }
        });
    }

    private void serve(StreamChannel client) throws IOException {
        var input = new BufferedReader(new InputStreamReader(client.inputStream(), UTF_8));
        for (String header = input.readLine(); header != null; header = input.readLine()) {
            List<String> command = new ArrayList<>();
            for (int left = Integer.parseInt(header.substring(1)); left > 0; left--) {
                var _ = input.readLine(); // The length is not needed for a single line.
                command.add(input.readLine());
            }
            if (command.getFirst().equals("GET") && gets++ == 0) return;
            client.outputStream().write((reply(command) + "\r\n").getBytes(UTF_8));
        }
    }

    private String reply(List<String> command) {
        return switch (command.getFirst()) {
            case "PING" -> "+PONG";
            case "SET" -> {
                values.put(command.get(1), command.get(2));
                yield "+OK";
            }
            case "GET" -> "$" + values.get(command.get(1)).length() + "\r\n" + values.get(command.get(1));
            default -> "-ERR unknown command '" + command.getFirst() + "'";
        };
    }

    @Override
    public void close() {
        endpoint.abort();
    }
}

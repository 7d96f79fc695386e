package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** A stream in place of a socket. */
final class HelloStreams {
    public static void main(String[] arguments) throws IOException {
        try (BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
                ServerStreamChannel listener =
                        endpoint.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                StreamChannel client =
                        endpoint.connect("127.0.0.1", listener.address().getPort());
                StreamChannel server = listener.accept()) {
            client.outputStream().write("Hello, RDMA".getBytes(UTF_8));
            client.shutdownOutput();
            System.out.println(new String(server.inputStream().readAllBytes(), UTF_8) + " by " + server.path());
        }
    }
}

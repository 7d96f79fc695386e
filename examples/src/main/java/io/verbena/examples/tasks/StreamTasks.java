package io.verbena.examples.tasks;

import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Optional;

/** What the manual does with streams. */
final class StreamTasks {
    public static void main(String[] arguments) throws IOException {
        try (BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
                ServerStreamChannel listener =
                        endpoint.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                StreamChannel client =
                        endpoint.connect("127.0.0.1", listener.address().getPort());
                StreamChannel server = listener.accept()) {
            try (Lease buffer = endpoint.context().lease(32 << 10)) {
                buffer.segment().fill((byte) 42);
                client.write(buffer);
            }
            client.shutdownOutput();

            long total = 0;
            for (Optional<Lease> next = server.take(); next.isPresent(); next = server.take()) {
                try (Lease block = next.get()) {
                    total += block.size();
                }
            }
            System.out.println(total + " bytes");
        }
    }
}

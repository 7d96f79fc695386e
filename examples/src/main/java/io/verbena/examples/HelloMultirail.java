package io.verbena.examples;

import io.verbena.multirail.BlockingChannel;
import io.verbena.multirail.BlockingMultirailEndpoint;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** A transfer between two endpoints that could as well be on two hosts, with several NICs each. */
final class HelloMultirail {
    public static void main(String[] arguments) throws Exception {
        Duration timeout = Duration.ofSeconds(10);
        try (BlockingMultirailEndpoint server = BlockingMultirailEndpoint.open();
                BlockingMultirailEndpoint client = BlockingMultirailEndpoint.open();
                Lease message = client.context().lease(1 << 20);
                Lease buffer = server.context().lease(1 << 20)) {
            BlockingChannel sender =
                    client.connect("127.0.0.1", server.listen(0).getPort());
            BlockingChannel receiver = server.accept(timeout).orElseThrow();

            CompletableFuture<Long> size = receiver.receiveAsync(buffer, timeout);
            message.segment().setString(0, "Hello, RDMA");
            sender.send(message, timeout);
            System.out.println(
                    size.get() + " bytes begin with " + buffer.segment().getString(0));
        }
    }
}

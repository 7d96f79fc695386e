package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.ReceivedMessage;
import java.time.Duration;

/** A message between two endpoints that could as well be in two processes or on two hosts. */
final class HelloMessaging {
    public static void main(String[] arguments) throws Exception {
        Duration timeout = Duration.ofSeconds(10);
        try (BlockingEndpoint server = BlockingEndpoint.open();
                BlockingEndpoint client = BlockingEndpoint.open()) {
            BlockingPeer peer = client.connect(server.address()); // Or server.listen(port) and connect(host, port).
            peer.send("Hello, RDMA".getBytes(UTF_8), timeout);

            try (ReceivedMessage message = server.receive(timeout).orElseThrow()) {
                System.out.println(new String(message.toByteArray(), UTF_8) + " by " + peer.path());
            }
        }
    }
}

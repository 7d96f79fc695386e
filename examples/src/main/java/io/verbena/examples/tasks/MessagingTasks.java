package io.verbena.examples.tasks;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.Draft;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** What the manual does with blocking endpoints. */
final class MessagingTasks {
    public static void main(String[] arguments) throws Exception {
        Duration timeout = Duration.ofSeconds(10);
        try (BlockingEndpoint server = BlockingEndpoint.open();
                BlockingEndpoint client = BlockingEndpoint.open()) {
            int port = server.listen(0).getPort(); // Port 0 takes any free port.
            BlockingPeer peer = client.connect("localhost", port);

            requestAndReply(server, peer, timeout);
            sendALease(server, client, peer, timeout);
        }
    }

    private static void requestAndReply(BlockingEndpoint server, BlockingPeer peer, Duration timeout) throws Exception {
        CompletableFuture<ReceivedMessage> pending = peer.requestAsync("ping".getBytes(UTF_8), timeout);

        try (ReceivedMessage request = server.receive(timeout).orElseThrow()) {
            request.reply("pong".getBytes(UTF_8), timeout);
        }

        try (ReceivedMessage reply = pending.get()) {
            System.out.println(new String(reply.toByteArray(), UTF_8));
        }
    }

    private static void sendALease(
            BlockingEndpoint server, BlockingEndpoint client, BlockingPeer peer, Duration timeout)
            throws InterruptedException {
        try (Lease buffer = client.context().lease(8 << 20)) {
            buffer.segment().fill((byte) 42);
            peer.send(new Draft().add(buffer), timeout);
        }

        try (ReceivedMessage message = server.receive(timeout).orElseThrow()) {
            // The segment is the memory in which the message has arrived.
            System.out.println(message.size() + " bytes of " + message.segment().get(JAVA_BYTE, 0));
        }
    }
}

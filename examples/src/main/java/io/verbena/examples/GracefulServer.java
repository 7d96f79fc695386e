package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.ReceivedMessage;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Optional;

/**
 * Prints each message that it receives. On SIGTERM or Ctrl-C it first processes every message that its clients were
 * told had arrived.
 */
public final class GracefulServer {
    private GracefulServer() {}

    public static void main(String[] arguments) throws InterruptedException {
        BlockingEndpoint server = BlockingEndpoint.open();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> server.shutdown(Duration.ofSeconds(20))));
        InetSocketAddress listening = server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        System.out.println("port " + listening.getPort());

        try {
            while (true) {
                Optional<ReceivedMessage> next = server.receive(Duration.ofMinutes(1));
                if (next.isEmpty()) continue;
                try (ReceivedMessage message = next.get()) {
                    Thread.sleep(2); // This stands for the work.
                    System.out.println("done " + new String(message.toByteArray(), UTF_8));
                }
            }
        } catch (RdmaException closed) {
            System.err.println(closed.getMessage());
        }
    }
}

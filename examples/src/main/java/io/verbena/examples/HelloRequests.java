package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.messaging.ReceivedMessage;
import io.verbena.messaging.RequestClient;
import io.verbena.messaging.RequestHandler;
import io.verbena.messaging.RequestServer;
import java.time.Duration;

/** A server and its client, which could as well be in two processes or on two hosts. */
final class HelloRequests {
    public static void main(String[] arguments) throws Exception {
        RequestHandler greeter = request -> ("Hello, " + new String(request.toByteArray(), UTF_8)).getBytes(UTF_8);
        try (RequestServer server = RequestServer.start(0, greeter);
                RequestClient client =
                        RequestClient.open("localhost", server.address().getPort());
                ReceivedMessage reply = client.request("RDMA".getBytes(UTF_8), Duration.ofSeconds(10))) {
            System.out.println(new String(reply.toByteArray(), UTF_8));
        }
    }
}

package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.messaging.ReceivedMessage;
import io.verbena.messaging.RequestClient;
import java.time.Duration;

/** Calls a greeting server. The arguments are the server's host, its port, and a name to greet. */
final class GreetingClient {
    public static void main(String[] arguments) throws InterruptedException {
        try (RequestClient client = RequestClient.open(arguments[0], Integer.parseInt(arguments[1]));
                ReceivedMessage reply = client.request(arguments[2].getBytes(UTF_8), Duration.ofSeconds(15))) {
            System.out.println(new String(reply.toByteArray(), UTF_8));
            System.out.println("path: " + reply.sender().path());
        }
    }
}

package io.verbena.sockets.programs;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;

/** Posts payloads to the URL in its argument with the JDK's {@code HttpClient}, which uses a selector. */
final class HttpEchoClient {
    private HttpEchoClient() {}

    public static void main(String[] arguments) throws Exception {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(arguments[0]));
        try (HttpClient client = HttpClient.newHttpClient()) {
            ClientLoop.runEchoes(payload -> client.send(
                            request.POST(BodyPublishers.ofByteArray(payload)).build(), BodyHandlers.ofByteArray())
                    .body());
        }
    }
}

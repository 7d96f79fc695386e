package io.verbena.sockets.programs;

import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URL;

/** Posts payloads to the URL in its argument with {@code HttpURLConnection}, which uses blocking sockets. */
final class UrlConnectionEchoClient {
    private UrlConnectionEchoClient() {}

    public static void main(String[] arguments) throws Exception {
        URL url = URI.create(arguments[0]).toURL();
        ClientLoop.runEchoes(payload -> {
            var connection = (HttpURLConnection) url.openConnection();
            connection.setDoOutput(true);
            // Without streaming, the JDK would hide a broken connection by sending the request again.
            connection.setFixedLengthStreamingMode(payload.length);
            try (OutputStream request = connection.getOutputStream()) {
                request.write(payload);
            }
            try (InputStream response = connection.getInputStream()) {
                return response.readAllBytes();
            }
        });
    }
}

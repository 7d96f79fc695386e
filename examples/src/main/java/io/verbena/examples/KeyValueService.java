package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import io.verbena.messaging.RequestClient;
import io.verbena.messaging.RequestServer;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** Run {@code serve PORT FOLDER}, and then {@code call PORT HOST}, which reads lines of KEY=VALUE or of KEY alone. */
final class KeyValueService {
    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[1]);
        if (arguments[0].equals("serve")) {
            Path folder = Files.createDirectories(Path.of(arguments[2]));
            var server = RequestServer.start(port, request -> answer(folder, request.toByteArray()));
            server.ended().join();
        } else {
            try (RequestClient client = RequestClient.open(arguments[2], port).idempotent()) {
                for (String line = IO.readln(); line != null; line = IO.readln()) {
                    try (var reply = client.request(line.getBytes(UTF_8), Duration.ofSeconds(30))) {
                        IO.println(new String(reply.toByteArray(), UTF_8));
                    }
                }
            }
        }
    }

    private static byte[] answer(Path folder, byte[] request) throws Exception {
        String[] words = new String(request, UTF_8).split("=", 2);
        Path file = folder.resolve(URLEncoder.encode(words[0], UTF_8) + ".value");
        if (words.length == 2)
            Files.move(Files.writeString(Files.createTempFile(folder, "", ""), words[1]), file, ATOMIC_MOVE);
        return Files.exists(file) ? Files.readAllBytes(file) : "(none)".getBytes(UTF_8);
    }
}

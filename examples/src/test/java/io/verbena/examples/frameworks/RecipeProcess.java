package io.verbena.examples.frameworks;

import io.verbena.testing.ChildProcess;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.List;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/** Runs a recipe beside a {@link DnsServer}, and the server that it needs. It belongs in a network namespace of its own. */
final class RecipeProcess {
    private static final String REDIS_PORT = "6379";

    private RecipeProcess() {}

    public static void main(String[] arguments) throws Exception {
        String[] host = {DnsServer.NAME};
        String[] redis = {DnsServer.NAME, REDIS_PORT};
        try (var _ = new DnsServer(RecipeProcess::printResolver)) {
            switch (arguments[0]) {
                case "reactor" -> HelloReactorNetty.main(host);
                case "vertx" -> HelloVertx.main(host);
                case "flight" -> runFlight(host);
                case "lettuce-verbena" -> {
                    try (var _ =
                            new RespServer(new InetSocketAddress(DnsServer.ADDRESS, Integer.parseInt(REDIS_PORT)))) {
                        HelloLettuce.main(redis);
                    }
                }
                case "lettuce-redis" -> {
                    try (ChildProcess server = ChildProcess.start(
                            List.of("redis-server", "--bind", DnsServer.ADDRESS, "--port", REDIS_PORT, "--save", ""))) {
                        while (!server.awaitOutput("").contains("Ready to accept connections")) {}
                        HelloLettuce.main(redis);
                    }
                }
                default -> throw new IllegalArgumentException(arguments[0]);
            }
        }
    }

    /** The recipes have no other NIO channel, so the selector's thread shows that Netty's resolver is the one that asks. */
    private static void printResolver() {
        boolean hasSelector = Thread.getAllStackTraces().keySet().stream()
                .anyMatch(thread -> thread.getName().equals("verbena-netty-selector"));
        System.out.println(hasSelector ? "DNS: asked from a Verbena event loop" : "DNS: asked by the system");
    }

    /** Flight does not show its channels, so the paths come from Verbena's events. */
    private static void runFlight(String[] host) throws Exception {
        Path file = Path.of("flight.jfr");
        try (var recording = new Recording()) {
            recording.enable("io.verbena.Connect");
            recording.start();
            HelloFlight.main(host);
            recording.dump(file);
        }
        for (RecordedEvent event : RecordingFile.readAllEvents(file)) {
            if (event.getEventType().getName().equals("io.verbena.Connect"))
                System.out.println("connected: " + event.getString("device"));
        }
    }
}

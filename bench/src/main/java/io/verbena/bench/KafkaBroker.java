package io.verbena.bench;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import kafka.Kafka;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Utils;

/** Starts a Kafka broker that is its own controller, in this JVM and on loopback. */
final class KafkaBroker {
    private KafkaBroker() {}

    /** Empties {@code folder} for the broker's files. Returns the address at which the broker will soon listen. */
    static String start(Path folder) throws IOException {
        Utils.delete(folder.toFile());
        Files.createDirectories(folder);
        String broker;
        String controller;
        // The broker must be told its controller's port before it listens.
        try (var first = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                var second = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            broker = "127.0.0.1:" + first.getLocalPort();
            controller = "127.0.0.1:" + second.getLocalPort();
        }
        Path settings = Files.write(
                folder.resolve("server.properties"),
                List.of(
                        "process.roles=broker,controller",
                        "node.id=1",
                        "listeners=PLAINTEXT://" + broker + ",CONTROLLER://" + controller,
                        "controller.listener.names=CONTROLLER",
                        "controller.quorum.voters=1@" + controller,
                        "log.dirs=" + folder.resolve("logs")));
        format(settings);
        Thread.ofPlatform().daemon().start(() -> Kafka.main(new String[] {settings.toString()}));
        return broker;
    }

    private static void format(Path settings) {
        String[] arguments = {"format", "--cluster-id=" + Uuid.randomUuid(), "--config=" + settings};
        var discarded = new PrintStream(OutputStream.nullOutputStream(), false, StandardCharsets.UTF_8);
        if (StorageTool.execute(arguments, discarded) != 0)
            throw new IllegalStateException("Kafka cannot format the storage that " + settings + " names.");
    }
}

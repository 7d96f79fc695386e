package io.verbena.sockets.programs;

import static io.verbena.sockets.programs.CounterAssertions.assertUpgraded;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.testing.ReservedPort;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import kafka.Kafka;
import kafka.tools.StorageTool;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.Uuid;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("long")
final class KafkaProgramsTest {
    private static final String TOPIC = "payloads";

    @TempDir
    Path folder;

    @Test
    void theBytesOfABrokerAProducerAndAConsumerLeaveTcp() throws Exception {
        try (var brokerPort = new ReservedPort();
                var controllerPort = new ReservedPort();
                AgentProcess broker = startBroker(writeSettings(brokerPort, controllerPort))) {
            String address = "127.0.0.1:" + brokerPort.number();
            createTopic(address, broker);
            try (AgentProcess producer = AgentProcess.withAgent(KafkaPayloadProducer.class, address, TOPIC);
                    AgentProcess consumer = AgentProcess.withAgent(KafkaPayloadConsumer.class, address, TOPIC)) {
                ClientDriver.runUntilOffTcp(producer, consumer);

                assertUpgraded(producer.terminate(), Payloads.BYTES_PER_PASS);
                assertUpgraded(consumer.terminate(), Payloads.BYTES_PER_PASS);
                assertUpgraded(broker.terminate(), 2 * Payloads.BYTES_PER_PASS);
            }
        }
    }

    private Path writeSettings(ReservedPort broker, ReservedPort controller) throws IOException {
        return Files.write(
                folder.resolve("server.properties"),
                List.of(
                        "process.roles=broker,controller",
                        "node.id=1",
                        "listeners=PLAINTEXT://127.0.0.1:%d,CONTROLLER://127.0.0.1:%d"
                                .formatted(broker.number(), controller.number()),
                        "controller.listener.names=CONTROLLER",
                        "controller.quorum.voters=1@127.0.0.1:" + controller.number(),
                        "log.dirs=" + folder.resolve("logs"),
                        "message.max.bytes=" + Payloads.MAX_MESSAGE_BYTES,
                        "offsets.topic.replication.factor=1",
                        "offsets.topic.num.partitions=1",
                        "group.initial.rebalance.delay.ms=0"));
    }

    private static AgentProcess startBroker(Path settings) throws InterruptedException {
        try (AgentProcess format = AgentProcess.withoutAgent(
                StorageTool.class, "format", "--cluster-id=" + Uuid.randomUuid(), "--config=" + settings)) {
            format.child().awaitSuccess();
        }
        return AgentProcess.withAgent(Kafka.class, settings.toString());
    }

    /** This JVM has no agent, so the broker also serves a client on TCP. That client waits for the broker to start. */
    private static void createTopic(String address, AgentProcess broker) {
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", address))) {
            admin.createTopics(List.of(new NewTopic(TOPIC, 1, (short) 1))).all().get(60, SECONDS);
        } catch (Exception failure) {
            throw new AssertionError("The broker has created no topic: " + broker, failure);
        }
    }
}

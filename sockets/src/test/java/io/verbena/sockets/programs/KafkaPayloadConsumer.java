package io.verbena.sockets.programs;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Checks, as a member of a consumer group, that the records are the payloads in their order. The arguments are the
 * broker's address and the topic.
 */
final class KafkaPayloadConsumer {
    private KafkaPayloadConsumer() {}

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings =
                Map.of("bootstrap.servers", arguments[0], "group.id", "checkers", "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(arguments[1]));
            Queue<byte[]> received = new ArrayDeque<>();
            ClientLoop.run(payloads -> {
                for (byte[] payload : payloads) {
                    while (received.isEmpty())
                        consumer.poll(Duration.ofSeconds(1)).forEach(record -> received.add(record.value()));
                    Payloads.check(received.remove(), payload);
                }
                consumer.commitSync();
            });
        }
    }
}

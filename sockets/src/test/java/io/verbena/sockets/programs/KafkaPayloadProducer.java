package io.verbena.sockets.programs;

import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Produces each payload as a record. The arguments are the broker's address and the topic. */
final class KafkaPayloadProducer {
    private KafkaPayloadProducer() {}

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings =
                Map.of("bootstrap.servers", arguments[0], "max.request.size", Payloads.MAX_MESSAGE_BYTES);
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            ClientLoop.run(payloads -> {
                List<? extends Future<?>> acknowledgements = payloads.stream()
                        .map(payload -> producer.send(new ProducerRecord<>(arguments[1], payload)))
                        .toList();
                for (Future<?> acknowledgement : acknowledgements) acknowledgement.get();
            });
        }
    }
}

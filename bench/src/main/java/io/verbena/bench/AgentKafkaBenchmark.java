package io.verbena.bench;

import io.verbena.bench.AgentBenchmark.Batch;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Measures, as an {@link AgentBenchmark}, the time from a Kafka producer's {@code send} of 64 bytes until a consumer's
 * {@code poll} returns them, one record at a time. The two clients share this process, and the server is the broker.
 * The command is {@code SECONDS}.
 */
public final class AgentKafkaBenchmark implements AgentBenchmark.Client {
    private static final int RECORD_BYTES = 64;
    private static final String TOPIC = "latency";
    private static final Duration TIMEOUT = Duration.ofSeconds(30);

    private final KafkaProducer<byte[], byte[]> producer;
    private final KafkaConsumer<byte[], byte[]> consumer;
    private long sequence;

    private AgentKafkaBenchmark(String broker) throws InterruptedException, ExecutionException {
        // This client also waits for the broker to start.
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", broker))) {
            admin.createTopics(List.of(new NewTopic(TOPIC, 1, (short) 1))).all().get();
        }
        // By default the producer waits 5 ms for further records, which would hide everything else.
        producer = new KafkaProducer<>(
                Map.of("bootstrap.servers", broker, "linger.ms", 0),
                new ByteArraySerializer(),
                new ByteArraySerializer());
        consumer = new KafkaConsumer<>(
                Map.of("bootstrap.servers", broker), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        var partition = new TopicPartition(TOPIC, 0);
        consumer.assign(List.of(partition));
        consumer.seek(partition, 0);
    }

    public static void main(String[] arguments) throws Exception {
        // The broker is killed and cannot remove its files, so the next run reuses their folder.
        AgentBenchmark.run(
                AgentKafkaBenchmark.class,
                arguments,
                () -> KafkaBroker.start(MeasurementFactory.ROOT.resolve("bench/target/kafka-" + arguments[0])),
                AgentKafkaBenchmark::new);
    }

    @Override
    public Batch batch(List<String> words) {
        return new Batch(1, RECORD_BYTES, this::produceAndConsume);
    }

    private void produceAndConsume() {
        byte[] value = new byte[RECORD_BYTES];
        Payload.write(value, sequence);
        var _ = producer.send(new ProducerRecord<>(TOPIC, value), (_, failure) -> {
            if (failure != null) CommandLoop.halt(failure);
        });
        ConsumerRecords<byte[], byte[]> records = consumer.poll(TIMEOUT);
        if (records.count() != 1)
            throw new IllegalStateException("The consumer got " + records.count() + " records in place of one.");
        for (ConsumerRecord<byte[], byte[]> record : records) Payload.check(record.value(), sequence);
        sequence++;
    }
}

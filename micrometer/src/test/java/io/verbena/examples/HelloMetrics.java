package io.verbena.examples;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.micrometer.VerbenaMetrics;
import io.verbena.transport.Context;
import java.time.Duration;

/** Publishes the counters of everything that runs on one context. */
public final class HelloMetrics {
    public static void main(String[] arguments) throws Exception {
        MeterRegistry registry = new SimpleMeterRegistry(); // Or your application's registry.
        try (Context context = Context.open();
                VerbenaMetrics metrics = VerbenaMetrics.of(context);
                BlockingEndpoint server = BlockingEndpoint.open(context);
                BlockingEndpoint client = BlockingEndpoint.open(context)) {
            metrics.bindTo(registry);

            client.connect(server.address()).send(new byte[100], Duration.ofSeconds(10));
            System.out.println(registry.get("verbena.messaging.bytes.accepted")
                    .functionCounter()
                    .count());
        }
    }
}

package org.example;

import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.micrometer.VerbenaMetrics;
import io.verbena.netty.VerbenaIoHandler;
import io.verbena.transport.Context;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

public class Outsider {
    public static void main(String[] arguments) throws InterruptedException {
        try (Context context = Context.open()) {
            var registry = new SimpleMeterRegistry();
            VerbenaMetrics.of(context).bindTo(registry);
            BlockingEndpoint server = BlockingEndpoint.open(context);
            BlockingEndpoint.open(context).connect(server.address()).send(new byte[7], Duration.ofSeconds(10));
            server.receive(Duration.ofSeconds(10)).orElseThrow().close();
            new MultiThreadIoEventLoopGroup(1, VerbenaIoHandler.newFactory(context))
                    .shutdownGracefully(0, 10, TimeUnit.SECONDS)
                    .sync();
            System.out.println(registry.get("verbena.messaging.bytes.received").functionCounter().count());
        }
    }
}

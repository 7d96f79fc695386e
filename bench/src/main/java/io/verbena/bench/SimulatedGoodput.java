package io.verbena.bench;

import io.verbena.base.Access;
import io.verbena.multirail.Channel;
import io.verbena.multirail.ChannelHandler;
import io.verbena.multirail.MultirailEndpoint;
import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** Measures GiB/s in virtual time, for 1 MiB messages on simulated links with an MTU of 1024. */
final class SimulatedGoodput {
    private static final int MIB = 1 << 20;
    private static final int IN_FLIGHT = 16;
    private static final int WARM_UP = 32;
    private static final int MEASURED = 256;
    private static final Duration TIMEOUT = Duration.ofSeconds(10);

    private final Simulation simulation = Simulation.withSeed(1);
    private long delivered;
    private long warmAt;
    private long doneAt;

    private SimulatedGoodput(Conditions conditions) {
        simulation.setConditions(conditions);
    }

    /** Returns NICs of 100 Gb/s with a round trip of 50 µs. */
    static Conditions nics(double loss) {
        return Conditions.builder().delay(Duration.ofNanos(25_000)).loss(loss).build();
    }

    /** Returns {@code udp} at 1 % loss. Without segmentation offload, Linux takes 2 µs over a packet. */
    static Conditions lossyUdp(Duration delay) {
        return Conditions.builder()
                .delay(delay)
                .loss(0.01)
                .packetTime(Duration.ofNanos(2000))
                .build();
    }

    static double ofMultirail(int rails, Conditions conditions) {
        var run = new SimulatedGoodput(conditions);
        try (Simulation simulation = run.simulation) {
            Device[] far = Stream.generate(simulation::newDevice).limit(rails).toArray(Device[]::new);
            Context receiving = simulation.newContext(far);
            Context sending = simulation.newContext(
                    Stream.generate(simulation::newDevice).limit(rails).toArray(Device[]::new));
            Lease buffer = receiving.lease(MIB);
            Lease message = sending.lease(MIB);
            MultirailEndpoint server = MultirailEndpoint.open(receiving, new ChannelHandler() {
                @Override
                public void onConnected(Channel channel) {
                    for (int i = 0; i < IN_FLIGHT; i++) channel.tryReceive(0, buffer);
                }

                @Override
                public void onReceived(Channel channel, long id, long size) {
                    run.count();
                    channel.tryReceive(0, buffer);
                }
            });
            MultirailEndpoint client = MultirailEndpoint.open(sending, new ChannelHandler() {
                @Override
                public void onConnected(Channel channel) {
                    for (int i = 0; i < IN_FLIGHT; i++) channel.trySend(0, message);
                }

                @Override
                public void onSent(Channel channel, long id) {
                    channel.trySend(0, message);
                }

                @Override
                public void onDisconnected(Channel channel) {
                    throw channel.failure().orElseThrow();
                }
            });
            client.connect(far[0].name(), server.listen(0).getPort());
            BooleanSupplier isDone = () -> {
                client.poll();
                server.poll();
                return run.doneAt != 0;
            };
            if (!simulation.runUntil(isDone, TIMEOUT))
                throw new IllegalStateException("Multirail delivered only " + run.delivered + " messages in time.");
            return run.gibPerSecond();
        }
    }

    static double ofRc(Conditions conditions) {
        var run = new SimulatedGoodput(conditions);
        try (Simulation simulation = run.simulation) {
            ProtectionDomain near = simulation.newDevice().newDomain();
            ProtectionDomain far = simulation.newDevice().newDomain();
            CompletionQueue completions = near.device().newCompletionQueue(256);
            RcQueuePair pair = near.newRcQueuePair(completions, QueuePairOptions.defaults());
            RcQueuePair other = far.newRcQueuePair(far.device().newCompletionQueue(256), QueuePairOptions.defaults());
            pair.connect(other.address());
            other.connect(pair.address());
            Region source = near.allocate(MIB);
            RemoteRegion target =
                    far.allocate(MIB, Access.LOCAL_WRITE, Access.REMOTE_WRITE).remote();
            for (long posted = 0; run.doneAt == 0; ) {
                for (; posted - run.delivered < IN_FLIGHT; posted++) pair.tryWrite(0, source, 0, MIB, target, 0);
                completions.poll(
                        completion -> {
                            completion.checkSuccess();
                            run.count();
                        },
                        IN_FLIGHT);
            }
            return run.gibPerSecond();
        }
    }

    private void count() {
        delivered++;
        if (delivered == WARM_UP) warmAt = simulation.nanoTime();
        if (delivered == WARM_UP + MEASURED) doneAt = simulation.nanoTime();
    }

    private double gibPerSecond() {
        return MEASURED / 1024.0 / ((doneAt - warmAt) / 1e9);
    }
}

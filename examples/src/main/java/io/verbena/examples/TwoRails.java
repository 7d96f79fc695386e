package io.verbena.examples;

import io.verbena.base.Poller;
import io.verbena.multirail.Channel;
import io.verbena.multirail.ChannelHandler;
import io.verbena.multirail.MultirailEndpoint;
import io.verbena.multirail.Rail;
import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.verbs.Device;
import java.time.Duration;

/**
 * A transfer over two rails of a lossy simulated network, one of which is cut during the transfer. To run on real
 * devices, change only the contexts.
 */
public final class TwoRails {
    private static final int BYTES = 16 << 20;

    private TwoRails() {}

    public static void main(String[] arguments) throws InterruptedException {
        try (Simulation network = Simulation.withSeed(1)) {
            network.setConditions(Conditions.builder().loss(0.01).build());
            Device[] near = {network.newDevice(), network.newDevice()};
            Device[] far = {network.newDevice(), network.newDevice()};
            Context sending = network.newContext(near); // Or Context.open() with VERBENA_DEVICE=mlx5_0,mlx5_1.
            Context receiving = network.newContext(far);
            Lease message = sending.lease(BYTES);
            Lease buffer = receiving.lease(BYTES);
            message.segment().fill((byte) 7);

            MultirailEndpoint server = MultirailEndpoint.open(receiving, new ChannelHandler() {
                @Override
                public void onConnected(Channel channel) {
                    channel.tryReceive(1, buffer);
                }

                @Override
                public void onReceived(Channel channel, long id, long size) {
                    if (buffer.segment().mismatch(message.segment()) == -1)
                        System.out.println("All " + size + " bytes have arrived");
                }
            });
            MultirailEndpoint client = MultirailEndpoint.open(sending, new ChannelHandler() {
                @Override
                public void onConnected(Channel channel) {
                    network.schedule(Duration.ofNanos(300_000), () -> network.cut(near[1], far[1]));
                }

                @Override
                public void onSent(Channel channel, long id) {
                    for (Rail rail : channel.rails())
                        System.out.println(rail + (rail.isUp() ? " is up: " : " is down: ") + rail.counters());
                    channel.close();
                }
            });
            Channel channel = client.connect(far[0].name(), server.listen(7000).getPort());
            channel.trySend(1, message);

            Poller poller = network.newPoller();
            client.join(poller);
            server.join(poller);

            while (!channel.state().hasEnded()) {
                if (client.poll() + server.poll() == 0) poller.await(Duration.ofSeconds(1));
            }
        }
    }
}

package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Poller;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class QuietDeviceTest {
    /** The endpoints share a device, so the client's polls complete the server's receives just before it arms. */
    @Test
    void whatArrivesJustBeforeAnEndpointSleepsIsPolledAfterwards() throws InterruptedException {
        try (Context context = Context.open(Testbed.options().device("udp").build());
                Poller poller = Poller.open()) {
            Endpoint server = Endpoint.open(context, _ -> {});
            Endpoint client = Endpoint.open(context, _ -> {});
            var _ = server.join(poller);
            Peer peer = client.connect(server.address());

            while (peer.state() == ConnectionState.CONNECTING) {
                for (int i = 0; i < 100; i++) client.poll();
                poller.await(Duration.ZERO);
                server.poll();
            }

            assertThat(peer.state()).isEqualTo(ConnectionState.CONNECTED);
            client.abort();
            server.abort();
        }
    }
}

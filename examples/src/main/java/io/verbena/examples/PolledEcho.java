package io.verbena.examples;

import io.verbena.base.Poller;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The polled style: one thread drives a server and a client, which sends a leased buffer and gets it back. */
public final class PolledEcho {
    private PolledEcho() {}

    public static void main(String[] arguments) throws InterruptedException {
        List<Long> echoed = new ArrayList<>();
        try (Context context = Context.open();
                Endpoint server = Endpoint.open(context, PolledEcho::echo);
                Endpoint client = Endpoint.open(context, message -> echoed.add(message.size()));
                Poller poller = Poller.open()) {
            Peer peer = client.connect(server.address());
            try (Lease buffer = context.lease(1 << 20)) {
                buffer.segment().fill((byte) 42);
                peer.trySend(buffer);
            }
            server.join(poller);
            client.join(poller);
            while (!server.peers().isEmpty() || !peer.state().hasEnded()) {
                if (server.poll() + client.poll() == 0) poller.await(Duration.ofSeconds(1));
                if (!echoed.isEmpty()) peer.close();
            }
        }
        System.out.println("Echoed " + echoed);
    }

    private static void echo(Message message) {
        try (Lease bytes = message.keep()) {
            // A server under load would pause the sender here, and try again in onWritable.
            if (message.sender().trySend(bytes) == Peer.BACK_PRESSURED)
                message.sender().abort();
        }
    }
}

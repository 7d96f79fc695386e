package io.verbena.bench;

import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.Peer;
import io.verbena.transport.Context;
import java.util.List;
import java.util.stream.Stream;

/** Gives a messaging server many peers that send one empty message, and then nothing. */
final class IdlePeers {
    private static final int BATCH = 25;

    /** These options only let a thousand endpoints fit into one process. The measured server has the defaults. */
    private static final EndpointOptions SMALL =
            EndpointOptions.builder().maxPeers(1).receiveDepth(2).build();

    private IdlePeers() {}

    static List<Endpoint> open(Context context, int count) {
        return Stream.generate(() -> Endpoint.open(context, SMALL, _ -> {}))
                .limit(count)
                .toList();
    }

    /** Runs {@code poll} while it waits. A connection that does not come about fails after the connect timeout. */
    static void connect(List<Endpoint> clients, EndpointAddress server, Runnable poll) {
        for (int first = 0; first < clients.size(); first += BATCH) {
            List<Endpoint> batch = clients.subList(first, Math.min(clients.size(), first + BATCH));
            List<Peer> peers =
                    batch.stream().map(client -> client.connect(server)).toList();
            // The server has seen the end of a handshake once it has confirmed a message.
            peers.forEach(peer -> peer.trySend(new byte[0]));
            while (!peers.stream().allMatch(IdlePeers::hasDelivered)) {
                poll.run();
                batch.forEach(Endpoint::poll);
            }
        }
    }

    private static boolean hasDelivered(Peer peer) {
        if (peer.failure().isPresent()) throw peer.failure().get();
        return peer.counters().get("messages.succeeded") > 0;
    }
}

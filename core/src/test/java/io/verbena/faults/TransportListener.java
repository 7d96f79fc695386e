package io.verbena.faults;

import io.verbena.base.Counters;
import io.verbena.control.Coordinator;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.multirail.BlockingMultirailEndpoint;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** A transport's TCP listener, or for remote memory the coordinator. */
record TransportListener(TransportKind transport, int port, Counters counters) {
    static TransportListener listen(TransportKind transport, Context context) throws IOException {
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        return switch (transport) {
            case MESSAGING -> {
                BlockingEndpoint endpoint = BlockingEndpoint.open(context);
                yield new TransportListener(transport, endpoint.listen(address).getPort(), endpoint.counters());
            }
            case MEMORY -> {
                Coordinator coordinator = Coordinator.listen(context, address);
                yield new TransportListener(transport, coordinator.address().getPort(), coordinator.counters());
            }
            case MULTIRAIL -> {
                BlockingMultirailEndpoint endpoint = BlockingMultirailEndpoint.open(context);
                yield new TransportListener(transport, endpoint.listen(address).getPort(), endpoint.counters());
            }
            case STREAM -> {
                BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open(context);
                yield new TransportListener(
                        transport, endpoint.listen(address).address().getPort(), endpoint.counters());
            }
        };
    }

    /** Connects to the given port from a new context, and then closes that context. */
    void call(ContextOptions.Builder options, int by) throws Exception {
        call(transport, options, by);
    }

    static void call(TransportKind transport, ContextOptions.Builder options, int by) throws Exception {
        try (Context context = Context.open(options.build())) {
            call(transport, context, by);
        }
    }

    static void call(TransportKind transport, Context context, int by) throws Exception {
        switch (transport) {
            case MESSAGING -> BlockingEndpoint.open(context).connect("127.0.0.1", by);
            case MEMORY ->
                Coordinator.at(context, "127.0.0.1", by)
                        .claim(1, context.options().connectTimeout())
                        .get()
                        .close();
            case MULTIRAIL -> BlockingMultirailEndpoint.open(context).connect("127.0.0.1", by);
            case STREAM ->
                BlockingStreamEndpoint.open(context).connect("127.0.0.1", by).close();
        }
    }

    long turnedAway() {
        return counters.get("handshakes.turned_away");
    }
}

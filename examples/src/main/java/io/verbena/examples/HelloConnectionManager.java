package io.verbena.examples;

import io.verbena.base.Access;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Connection;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Objects;

/** A server and a client that find each other by address and port, as any program on {@code rdma_cm} does. */
final class HelloConnectionManager {
    private static final Duration TIMEOUT = Duration.ofSeconds(30);

    /** Takes {@code server} or {@code client}, a device such as {@code udp} or {@code mlx5_0}, and the server's host and port. */
    public static void main(String[] arguments) throws InterruptedException {
        var address = new InetSocketAddress(arguments[2], Integer.parseInt(arguments[3]));
        try (Device device = Device.open(arguments[1])) {
            ConnectionManager manager = device.newConnectionManager();
            ProtectionDomain domain = device.newDomain();
            CompletionQueue completions = device.newCompletionQueue(256);
            RcQueuePair pair = domain.newRcQueuePair(completions, QueuePairOptions.defaults());
            Region buffer = domain.allocate(64, Access.LOCAL_WRITE);
            if (arguments[0].equals("server")) {
                ConnectionListener listener = manager.listen(address);
                System.out.println("listening on port " + listener.address().getPort());
                pair.initialize();
                pair.tryReceive(1, buffer, 0, 64); // The client may send as soon as it is accepted.
                Connection client = Objects.requireNonNull(listener.await(TIMEOUT), "Nobody has called.");
                client.accept(pair).awaitEstablished();
                if (completions.await(Completion::checkSuccess, 1, TIMEOUT) == 1)
                    System.out.println(buffer.segment().getString(0));
                client.awaitDisconnected(TIMEOUT);
            } else {
                Connection server = manager.connect(pair, address).awaitEstablished();
                buffer.segment().setString(0, "Hello, RDMA");
                pair.trySend(2, buffer, 0, 64);
                if (completions.await(Completion::checkSuccess, 1, TIMEOUT) == 1) System.out.println("delivered");
                server.disconnect();
                server.awaitDisconnected(TIMEOUT);
            }
        }
    }
}

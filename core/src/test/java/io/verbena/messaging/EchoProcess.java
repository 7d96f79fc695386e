package io.verbena.messaging;

import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;

/** A peer in a process of its own, which answers each request with the same bytes. Arguments: device and port. */
public final class EchoProcess {
    private EchoProcess() {}

    public static void main(String[] arguments) throws InterruptedException {
        try (Context context =
                        Context.open(Testbed.options().device(arguments[0]).build());
                Endpoint endpoint = Endpoint.open(
                        context, EndpointOptions.builder().queueDepth(10_000).build(), EchoProcess::echo)) {
            var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[1]));
            System.out.println("port " + endpoint.listen(address).getPort());
            for (long start = System.nanoTime(); System.nanoTime() - start < 2 * Testbed.PATIENCE.toNanos(); )
                endpoint.await(Duration.ofSeconds(1));
        }
    }

    private static void echo(Message message) {
        if (message.sender().state() != ConnectionState.CONNECTED) return;
        try (Lease bytes = message.keep()) {
            message.sender().trySend(new Draft().replyTo(message.id()).add(bytes));
        }
    }
}

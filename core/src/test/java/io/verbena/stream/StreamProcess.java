package io.verbena.stream;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** A server in a process of its own, on the device that is its argument. It echoes to one client. */
final class StreamProcess {
    private StreamProcess() {}

    public static void main(String[] arguments) throws IOException {
        try (Context context =
                Context.open(Testbed.options().device(arguments[0]).build())) {
            ServerStreamChannel listener = BlockingStreamEndpoint.open(
                            context, Host.options().build())
                    .listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            System.out.println("port " + listener.address().getPort());
            try (StreamChannel client = listener.accept()) {
                client.inputStream().transferTo(client.outputStream());
            }
        }
    }
}

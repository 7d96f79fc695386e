package io.verbena.stream;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;

/**
 * A server in a process of its own, on the device that is its first argument. It echoes to one client, unless a second
 * argument has it {@code count} the bytes that are not zero, or write and {@code exit} with a shutdown hook.
 */
final class StreamServerProcess {
    private StreamServerProcess() {}

    public static void main(String[] arguments) throws IOException {
        try (Context context =
                Context.open(Testbed.options().device(arguments[0]).build())) {
            ServerStreamChannel listener = BlockingStreamEndpoint.open(
                            context,
                            PolledHost.options()
                                    .blockBytes(arguments.length > 1 ? 64 << 10 : 8 << 10)
                                    .build())
                    .listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            System.out.println("port " + listener.address().getPort());
            try (StreamChannel client = listener.accept()) {
                if (arguments.length == 1) client.inputStream().transferTo(client.outputStream());
                else if (arguments[1].equals("count")) count(client);
                else writeAndExit(client, context);
            }
        }
    }

    private static void count(StreamChannel client) {
        System.out.println("accepted");
        long all = 0;
        long changed = 0;
        ByteBuffer buffer = ByteBuffer.allocate(64 << 10);
        try {
            for (; client.read(buffer.clear()) >= 0; all += buffer.position()) {
                for (int i = 0; i < buffer.position(); i++) changed += buffer.get(i);
            }
        } catch (IOException broken) {
            System.out.println(broken.getMessage());
        }
        System.out.println("changed bytes: " + changed);
        System.out.println("all bytes: " + all);
    }

    private static void writeAndExit(StreamChannel client, Context context) throws IOException {
        Runtime.getRuntime().addShutdownHook(new Thread(context::close));
        client.outputStream().write(RecordingSocket.bytes(3, 4 << 20));
        System.exit(0);
    }
}

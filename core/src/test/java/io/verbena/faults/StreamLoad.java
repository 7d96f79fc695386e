package io.verbena.faults;

import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import io.verbena.transport.Context;
import java.io.IOException;

/** An echo that ends early without an error counts as wrong bytes. */
final class StreamLoad extends EchoLoad {
    private final BlockingStreamEndpoint endpoint;
    private final int otherPort;

    StreamLoad(Context context, int port, int otherPort) throws IOException {
        super("stream on " + context.options().device());
        this.endpoint = BlockingStreamEndpoint.open(context);
        this.otherPort = otherPort;
        ServerStreamChannel listener = endpoint.listen(port);
        inBackground(() -> {
            while (true) {
                StreamChannel client = listener.accept();
                inBackground(() -> echo(client));
            }
        });
    }

    private static void echo(StreamChannel client) throws IOException {
        try {
            client.inputStream().transferTo(client.outputStream());
            client.close();
        } finally {
            client.abort();
        }
    }

    @Override
    void runConnection() throws IOException {
        try (StreamChannel channel = endpoint.connect("127.0.0.1", otherPort)) {
            for (int index = 0; index < EXCHANGES_PER_CONNECTION; index++) {
                byte[] sent = payload(index);
                channel.outputStream().write(sent);
                check(sent, channel.inputStream().readNBytes(sent.length));
            }
        }
    }
}

package io.verbena.faults;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.multirail.BlockingChannel;
import io.verbena.multirail.BlockingMultirailEndpoint;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;

final class MultirailLoad extends EchoLoad {
    private final BlockingMultirailEndpoint endpoint;
    private final int otherPort;

    MultirailLoad(Context context, int port, int otherPort) {
        super("multirail on " + context.options().device());
        this.endpoint = BlockingMultirailEndpoint.open(context);
        this.otherPort = otherPort;
        endpoint.listen(port);
        inBackground(() -> {
            while (true) endpoint.accept(PATIENCE).ifPresent(channel -> inBackground(() -> echo(channel)));
        });
    }

    private void echo(BlockingChannel channel) throws InterruptedException {
        try (channel;
                Lease buffer = endpoint.context().lease(MAX_BYTES)) {
            while (true) {
                try (Lease message = buffer.slice(0, channel.receive(buffer, PATIENCE))) {
                    channel.send(message, PATIENCE);
                }
            }
        }
    }

    @Override
    void runConnection() throws InterruptedException {
        try (BlockingChannel channel = endpoint.connect("127.0.0.1", otherPort);
                Lease buffer = endpoint.context().lease(MAX_BYTES)) {
            for (int index = 0; index < EXCHANGES_PER_CONNECTION; index++) {
                byte[] sent = payload(index);
                try (Lease message = endpoint.context().lease(sent.length)) {
                    message.segment().copyFrom(MemorySegment.ofArray(sent));
                    channel.send(message, PATIENCE);
                }
                check(
                        sent,
                        buffer.segment()
                                .asSlice(0, channel.receive(buffer, PATIENCE))
                                .toArray(JAVA_BYTE));
            }
        }
    }
}

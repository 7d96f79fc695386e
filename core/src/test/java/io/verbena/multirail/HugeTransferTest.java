package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("system")
class HugeTransferTest {
    /** More than an immediate could count. */
    private static final long BYTES = (4L << 30) + 5;

    @Test
    void aMessageMayExceedFourGibibytes() throws InterruptedException {
        try (Arena arena = Arena.ofShared();
                Context context = Context.open(Testbed.options().device("udp").build());
                BlockingMultirailEndpoint server = BlockingMultirailEndpoint.open(context);
                BlockingMultirailEndpoint client = BlockingMultirailEndpoint.open(context);
                Lease message = context.register(arena.allocate(BYTES, 8));
                Lease buffer = context.register(arena.allocate(BYTES, 8))) {
            for (long at = 0; at + Long.BYTES <= BYTES; at += 1000)
                message.segment().set(JAVA_LONG, at, at + 1);
            BlockingChannel there = client.connect(
                    "127.0.0.1",
                    server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                            .getPort());
            CompletableFuture<Long> received =
                    server.accept(Testbed.PATIENCE).orElseThrow().receiveAsync(buffer, Testbed.PATIENCE);

            there.send(message, Testbed.PATIENCE);

            assertThat(received.join()).isEqualTo(BYTES);
            assertThat(buffer.segment().mismatch(message.segment())).isEqualTo(-1);
        }
    }
}

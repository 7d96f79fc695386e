package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag("system")
@Timeout(value = 5, unit = MINUTES)
class RecordCountWrapTest {
    private static final long MESSAGES = (1L << 29) + 100_000;
    private long received;

    @Test
    void messagesComeOnceAndInOrderWhenTheCountOfRecordsWraps() {
        try (Context context = Context.open(Testbed.options().device("shm").build());
                Arena arena = Arena.ofConfined()) {
            Endpoint server = Endpoint.open(context, message -> {
                if (message.buffer().get(ValueLayout.JAVA_LONG_UNALIGNED, message.offset()) != received++)
                    throw new AssertionError("Out of order at " + received);
            });
            Endpoint client = Endpoint.open(context, _ -> {});
            Peer peer = client.connect(server.address());
            MemorySegment number = arena.allocate(Long.BYTES);

            for (long sent = 0; peer.counters().get("messages.succeeded") < MESSAGES; ) {
                for (int turn = 0; turn < 1000; turn++) {
                    while (sent < MESSAGES && peer.trySend(number, 0, Long.BYTES) >= 0)
                        number.set(ValueLayout.JAVA_LONG_UNALIGNED, 0, ++sent);
                    client.poll();
                    server.poll();
                }
                assertThat(peer.failure()).isEmpty();
            }

            assertThat(received).isEqualTo(MESSAGES);
            peer.abort();
            server.peers().forEach(Peer::abort);
        }
    }
}

package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Needs 5 GiB of memory. */
@Tag("system")
class HugeMessageTest {
    private static final long SIZE = (2L << 30) + 12_345;

    @ParameterizedTest
    @EnumSource(names = {"SHM", "UDP", "TCP"})
    void aMessageBeyondTwoGibibytesArrivesWhole(Testbed.Kind kind) throws InterruptedException {
        try (var bed = new Testbed(kind);
                Arena arena = Arena.ofShared()) {
            MemorySegment bytes = arena.allocate(SIZE, 8);
            for (long i = 0; i < SIZE / Long.BYTES; i++) bytes.setAtIndex(JAVA_LONG, i, i);
            BlockingEndpoint far = BlockingEndpoint.open(
                    bed.newContext(Testbed.options().poolBytes(3 * SIZE)),
                    EndpointOptions.builder().maxMessageBytes(SIZE).build());
            BlockingEndpoint near = BlockingEndpoint.open(bed.newContext());
            BlockingPeer peer = near.connect(far.address());
            try (Lease registered = near.context().register(bytes)) {
                for (Draft draft : List.of(new Draft().add(bytes), new Draft().add(registered))) {
                    peer.send(draft, Testbed.PATIENCE.multipliedBy(2));
                    try (ReceivedMessage message = far.receive(Duration.ZERO).orElseThrow()) {
                        assertThat(message.segment().mismatch(bytes)).isEqualTo(-1);
                        message.segment().fill((byte) 0);
                    }
                }
            }
        }
    }
}

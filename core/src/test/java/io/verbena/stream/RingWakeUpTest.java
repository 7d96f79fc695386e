package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Testbed;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** With large blocks a stream's ring fills before its credits run out. No keep-alive comes to hide a lost wake-up. */
class RingWakeUpTest {
    private static final Duration NEVER = Duration.ofHours(1);
    private static final int MORE_THAN_THE_RING = 3 << 20;

    private final PolledHosts hosts = new PolledHosts("SHM");
    private PolledHost writer;
    private PolledHost.Pair pair;

    private PolledHost newHost() throws IOException {
        return hosts.add(
                hosts.newContext(Testbed.options().peerTimeout(NEVER)),
                PolledHost.options()
                        .blockBytes(64 << 10)
                        .keepAliveInterval(NEVER)
                        .closeTimeout(NEVER));
    }

    @BeforeEach
    void connect() throws IOException {
        writer = newHost();
        pair = writer.connect(newHost());
        hosts.bed.pass(Duration.ofMillis(100));
    }

    @AfterEach
    void close() {
        hosts.close();
    }

    /** The writer polls without sleeping, and the reader not at all, until the full ring has gone idle. */
    private void fillRingAndDrainIt() {
        pair.near().send(RecordingSocket.bytes(1, MORE_THAN_THE_RING));
        for (long start = System.nanoTime(); System.nanoTime() - start < 100_000_000; ) writer.endpoint.poll();
        assertThat(pair.near().socket.bytesWritten()).as("the ring is full").isLessThan(MORE_THAN_THE_RING);

        hosts.bed.until(() -> pair.far().received.size() == MORE_THAN_THE_RING);
    }

    @Test
    void aWriterWhoseFullRingHasGoneIdleHearsOfRoom() {
        fillRingAndDrainIt();

        assertThat(pair.far().received.toByteArray()).isEqualTo(RecordingSocket.bytes(1, MORE_THAN_THE_RING));
    }

    @Test
    void aReaderThatHasEndedItsOutputAndWokenTheWriterClosesAtOnce() throws IOException {
        pair.far().socket.shutdownOutput();
        hosts.bed.pass(Duration.ofMillis(100));
        fillRingAndDrainIt();

        pair.far().socket.close();

        hosts.bed.until(() -> pair.far().disconnects == 1);
        assertThat(pair.far().socket.closeFailure()).isEmpty();
    }
}

package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Testbed;
import org.junit.jupiter.api.Test;

class PlainPollLoopTest {
    /** Otherwise a loop that only polls would never get to the end of the handshake. */
    @Test
    void pollingASimulatedEndpointThatHasNoQueuesYetLetsTimePass() {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            MultirailEndpoint endpoint = MultirailEndpoint.open(bed.newContext(), new ChannelHandler() {});
            long start = bed.simulation.nanoTime();

            for (int i = 0; i < 1000; i++) endpoint.poll();

            assertThat(bed.simulation.nanoTime()).isGreaterThan(start);
        }
    }
}

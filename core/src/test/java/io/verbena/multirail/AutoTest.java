package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What {@code auto} chooses where it has no NIC. */
class AutoTest {
    /** Under {@code auto} a port speaks only of NICs, and none has this one. */
    private static ContextOptions.Builder withoutNics(String device) {
        return device.equals("auto") ? Testbed.options().port(200) : Testbed.options();
    }

    @ParameterizedTest
    @CsvSource({"auto, shm", "'udp,shm', shm", "udp, udp", "tcp, tcp", "'udp,tcp', tcp"})
    void itTakesWhatMessagingDoes(String peerDevice, String expected) throws InterruptedException {
        try (var bed = new Testbed(Testbed.Kind.SHM)) {
            Context own = bed.newContextOn("auto", withoutNics("auto"));
            Context theirs = bed.newContextOn(peerDevice, withoutNics(peerDevice));
            String ofMessaging;
            try (var client = BlockingEndpoint.open(own);
                    var server = BlockingEndpoint.open(theirs)) {
                ofMessaging = client.connect(server.address()).path().device();
            }
            var near = new RecordingEndpoint(bed, own, RecordingEndpoint.options());
            var far = new RecordingEndpoint(bed, theirs, RecordingEndpoint.options());
            try {
                Channel there = near.connect(far);
                near.transfer(there, far, far.connected.getFirst(), 4, 1 << 20);

                assertThat(ofMessaging).startsWith(expected);
                assertThat(there.rails()).extracting(Rail::device).containsExactly(ofMessaging);
            } finally {
                near.endpoint.abort();
                far.endpoint.abort();
            }
        }
    }
}

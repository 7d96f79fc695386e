package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Testbed;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What {@code auto} does on a host with NICs. {@code SoftRoceTest} runs it in the rig's guest. */
class AutoOnNicsChecks {
    @Test
    void autoTakesEveryActiveNicAndNothingElseAndEachCarriesChunks() {
        try (var bed = new Testbed(Testbed.Kind.RXE)) {
            var near = new RecordingEndpoint(
                    bed, bed.newContextOn("auto", Testbed.options()), RecordingEndpoint.options());
            var far = new RecordingEndpoint(
                    bed, bed.newContextOn("auto", Testbed.options()), RecordingEndpoint.options());
            try {
                Channel there = near.connect(far);
                Channel back = far.connected.getFirst();
                bed.until(() -> there.rails().size() > 1 && back.rails().size() > 1);
                near.transfer(there, far, back, 4, 1 << 20);
                far.transfer(back, near, there, 4, 1 << 20);

                for (Channel channel : List.of(there, back)) {
                    assertThat(channel.rails())
                            .allMatch(rail -> rail.counters().get("chunks.acknowledged") > 0)
                            .extracting(Rail::device)
                            .containsExactlyInAnyOrder("rxe0", "rxe1");
                }
            } finally {
                near.endpoint.abort();
                far.endpoint.abort();
            }
        }
    }
}

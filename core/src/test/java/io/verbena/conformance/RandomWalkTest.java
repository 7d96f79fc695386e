package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A seeded random walk over the API on several connections. Checks every byte and completion against a model. */
@Tag("race")
class RandomWalkTest extends ConformanceBase {
    private static final int CONNECTIONS = 4;
    private static final int BURSTS = 60;

    /** The property {@code verbena.seeds} sets the number of seeds. A failure shows its seed in the test's name. */
    static LongStream seeds() {
        return LongStream.rangeClosed(1, Long.getLong("verbena.seeds", 4));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void everyByteAndCompletionMatchesTheModel(long seed) {
        var random = new Random(seed);
        var model = new VerbsModel(near, far);
        List<RandomWalker> walkers = IntStream.range(0, CONNECTIONS)
                .mapToObj(lane -> new RandomWalker(
                        random,
                        model,
                        lane,
                        Host.MEMORY_BYTES / CONNECTIONS,
                        !has(SoftRoceQuirk.STALLS_ON_RESENT_FENCE)))
                .toList();

        for (int burst = 0; burst < BURSTS; burst++) {
            walkers.forEach(RandomWalker::postBurst);
            model.checkCompletions();
            model.checkMemory();
            walkers.get(random.nextInt(CONNECTIONS)).disturb();
            model.checkCompletions();
        }

        near.expectNothing();
        far.expectNothing();
        if (provider == Provider.SIMULATED_WITH_LOSS) {
            assertThat(near.device.counters().get("responder.sequence_naks"))
                    .as("packets were lost")
                    .isPositive();
        }
    }
}

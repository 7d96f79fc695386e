package io.verbena.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Poller;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EventLoopTest {
    private static final long MILLISECOND = 1_000_000;

    /** The clock wraps during each test. */
    private long now = Long.MAX_VALUE - 20 * MILLISECOND;

    private final EventLoop loop = new EventLoop(
            new Platform(() -> now, Poller::open, new SplittableRandom(0), new TcpSockets(), 0, Runnable::run, null));

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4})
    void timersFireByDeadlineAndThenByStartWhicheverAreStoppedOrRestarted(long seed) {
        var random = new SplittableRandom(seed);
        List<Integer> fired = new ArrayList<>();
        List<EventLoop.Timer> timers = IntStream.range(0, 300)
                .mapToObj(id -> loop.newTimer(() -> fired.add(id)))
                .toList();
        Map<Integer, Integer> delaysInOrderOfStart = new LinkedHashMap<>();
        for (int step = 0; step < 3000; step++) {
            int id = random.nextInt(timers.size());
            assertThat(timers.get(id).isRunning()).isEqualTo(delaysInOrderOfStart.remove(id) != null);
            if (random.nextInt(3) == 0) {
                timers.get(id).stop();
            } else {
                int delay = random.nextInt(40);
                timers.get(id).start(delay * MILLISECOND);
                delaysInOrderOfStart.put(id, delay);
            }
        }

        for (long nanos = loop.prepareToSleep(); nanos != Long.MAX_VALUE; nanos = loop.prepareToSleep()) {
            now += nanos;
            assertThat(loop.isTickDue()).isTrue();
            assertThat(loop.tick()).isPositive();
        }

        assertThat(fired)
                .isEqualTo(delaysInOrderOfStart.entrySet().stream()
                        .sorted(Map.Entry.comparingByValue())
                        .map(Map.Entry::getKey)
                        .toList());
    }
}

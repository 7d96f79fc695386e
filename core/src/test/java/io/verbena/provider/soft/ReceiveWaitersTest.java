package io.verbena.provider.soft;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ReceiveWaitersTest {
    private final ReceiveWaiters waiters = new ReceiveWaiters();
    private final List<Integer> woken = new ArrayList<>();
    private final List<ReceiveWaiters.Waiter> all = IntStream.range(0, 4)
            .mapToObj(number -> new ReceiveWaiters.Waiter(() -> woken.add(number)))
            .toList();

    @BeforeEach
    void haveAllWait() {
        all.forEach(waiters::add);
    }

    @Test
    void eachReceiveWakesOnlyTheOldestWaiter() {
        waiters.add(all.getFirst());

        waiters.wake(1);
        assertThat(woken).containsExactly(0);
        waiters.wake(9);
        assertThat(woken).containsExactly(0, 1, 2, 3);
        assertThat(waiters.isEmpty()).isTrue();
    }

    @Test
    void aReceiverThatNoLongerWaitsUsesUpNoWakeUp() {
        all.get(0).onReceiveFound();
        waiters.remove(all.get(1));

        waiters.wake(1);

        assertThat(woken).containsExactly(2);
    }
}

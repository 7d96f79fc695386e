package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.HOURS;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class CallerSchedulerTest {
    private final PromiseOwner owner = new BackgroundLoop(Platform.real(), "test").newPromiseOwner();
    private final List<Promise<?>> polledFor = new ArrayList<>();
    private final CallerScheduler scheduler =
            new CallerScheduler((awaited, _, _) -> polledFor.add(awaited), new ProcessorYielder());

    @Test
    void aCallThatEndsAtOnceDoesNotPollAndSoDoesNotRelieveTheDriversThread() {
        scheduler.pollFor(owner.succeeded(true));

        assertThat(polledFor).isEmpty();
        assertThat(scheduler.nanosToTakeOver(HOURS.toNanos(1))).isZero();
    }

    @Test
    void aLoneCallerThatGetsNoAnswerLeavesNoSuccessor() {
        boolean hasSuccessor = scheduler.pollFor(owner.newPromise());

        assertThat(polledFor).isNotEmpty();
        assertThat(hasSuccessor).isFalse();
        assertThat(scheduler.nanosToTakeOver(HOURS.toNanos(1))).isPositive();
    }

    @Test
    void aCallerThatGetsNoAnswerWakesOneWhoseResultHasCome() {
        scheduler.defer(owner.succeeded(true));

        scheduler.pollFor(owner.newPromise());

        assertThat(scheduler.hasDeferred()).isFalse();
    }

    @Test
    void aThreadIsQuickAfterARunOfQuickReturnsAndOneSlowReturnDoesNotEndThat() {
        var history = new CallerHistory();
        List<Boolean> estimates = new ArrayList<>();
        long now = 0;
        for (int call = 0; call < 22; call++) {
            history.onReturn(now);
            now += call < 20 ? 1000 : 1_000_000;
            history.onCall(now);
            estimates.add(history.isQuick());
        }

        assertThat(estimates).startsWith(false, false).endsWith(true, true, false);
    }

    @Test
    void aThreadWhoseWaitsAreLongStopsSpinningButTriesAgainNowAndThen() {
        var history = new CallerHistory();
        List<Boolean> estimates = new ArrayList<>();
        for (long call = 0; call < 17; call++) {
            history.onCall(call * 10_000_000);
            history.onWaited(call * 10_000_000 + 5_000_000, call * 10_000_000);
            estimates.add(history.expectsLongWait());
        }

        assertThat(estimates).startsWith(false, true, true).endsWith(true, false, true);
    }
}

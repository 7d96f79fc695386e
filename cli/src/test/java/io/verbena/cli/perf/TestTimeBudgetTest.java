package io.verbena.cli.perf;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class TestTimeBudgetTest {
    @Test
    void aNamedTestGetsItsWholeWarmUpHoweverLongTheOthersTook() {
        var schedule = new TestTimeBudget(/* isOverview= */ false, 2, null, null);

        assertThat(schedule.timing(1, /* elapsedSeconds= */ 100)).isEqualTo(new TestTimeBudget.TestTiming(0.5, 5, 0.2));
    }

    @Test
    void theOverviewKeepsItsDeadlineThoughEveryTestUsesAllThatItMay() {
        var schedule = new TestTimeBudget(/* isOverview= */ true, 9, null, null);
        double elapsed = 0;
        for (int index = 0; index < 9; index++) {
            TestTimeBudget.TestTiming timing = schedule.timing(index, elapsed);
            assertThat(timing.maxWarmUpSeconds()).isPositive();
            elapsed += timing.maxWarmUpSeconds() + timing.seconds();
        }

        assertThat(elapsed).isBetween(15.0, 17.0);
    }

    @Test
    void theUsersTimesHoldInTheOverviewToo() {
        var schedule = new TestTimeBudget(/* isOverview= */ true, 9, /* seconds= */ 2.0, /* warmUpSeconds= */ 7.0);

        TestTimeBudget.TestTiming timing = schedule.timing(8, /* elapsedSeconds= */ 100);

        assertThat(timing.seconds()).isEqualTo(2);
        assertThat(timing.maxWarmUpSeconds()).isEqualTo(7);
    }
}

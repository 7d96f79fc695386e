package io.verbena.cli.perf;

import org.jspecify.annotations.Nullable;

/**
 * Decides how long each test of a run is measured, and how long it may wait for the JIT compiler before that. Tests
 * that the user has named each get their own time. The tests of the overview share one deadline.
 */
final class TestTimeBudget {
    private static final double NAMED_TEST_SECONDS = 0.5;
    private static final double MAX_WARM_UP_SECONDS = 5;
    private static final double WARM_UP_FACTOR = 30;
    private static final double NAMED_SLICE_SECONDS = 0.2;

    private static final double OVERVIEW_TEST_SECONDS = 0.1;
    private static final double OVERVIEW_SLICE_SECONDS = 0.04;
    /** The time that the deadline allows each test besides measuring. The overview then takes less than 20 s. */
    private static final double OVERVIEW_AVERAGE_SECONDS = 1.75;
    /** The warm-up time that a slow test must leave for each later test, and the least that any test gets. */
    private static final double OVERVIEW_RESERVE_SECONDS = 0.3;

    private final boolean isOverview;
    private final double seconds;
    private final @Nullable Double warmUpSeconds;
    private final int tests;

    /** The two times are the user's options, and are null where the user gave none. */
    TestTimeBudget(boolean isOverview, int tests, @Nullable Double seconds, @Nullable Double warmUpSeconds) {
        this.isOverview = isOverview;
        this.tests = tests;
        this.seconds = seconds != null ? seconds : isOverview ? OVERVIEW_TEST_SECONDS : NAMED_TEST_SECONDS;
        this.warmUpSeconds = warmUpSeconds;
    }

    /**
     * The time limits of one test.
     *
     * @param sliceSeconds how long the warm-up runs between two checks of the compilers
     */
    record TestTiming(double seconds, double maxWarmUpSeconds, double sliceSeconds) {}

    /** Returns the times of the test at {@code index}, given how long the tests before it have taken. */
    TestTiming timing(int index, double elapsedSeconds) {
        return new TestTiming(
                seconds,
                maxWarmUpSeconds(index, elapsedSeconds),
                isOverview ? OVERVIEW_SLICE_SECONDS : NAMED_SLICE_SECONDS);
    }

    private double maxWarmUpSeconds(int index, double elapsedSeconds) {
        if (warmUpSeconds != null) return warmUpSeconds;
        if (!isOverview) return Math.min(MAX_WARM_UP_SECONDS, WARM_UP_FACTOR * seconds);
        double left = tests * (OVERVIEW_AVERAGE_SECONDS + seconds) - elapsedSeconds - seconds;
        double reserved = (tests - index - 1) * (OVERVIEW_RESERVE_SECONDS + seconds);
        return Math.clamp(left - reserved, OVERVIEW_RESERVE_SECONDS, MAX_WARM_UP_SECONDS);
    }
}

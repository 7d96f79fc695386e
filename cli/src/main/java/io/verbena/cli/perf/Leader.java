package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import java.util.concurrent.locks.LockSupport;
import java.util.function.DoubleConsumer;
import java.util.function.LongConsumer;
import org.HdrHistogram.Histogram;

/**
 * The measuring end of one test. It works in rounds of an agreed number of operations, so that no clock is read and no
 * word is said while one runs, and it counts a round only when the follower has found it intact.
 */
final class Leader {
    static final String READY = "ready";
    static final String BACKGROUND = "background";
    static final String END = "end";

    private static final double ROUND_NANOS = 50e6;
    private static final double QUIET_SHARE = 0.1;
    private static final long NAP_NANOS = 30_000_000;
    /** So that no transport takes this end for dead. */
    private static final int MAX_NAPS = 30;

    /** Short rounds while warming up, so that the loops are compiled as whole methods. */
    private static final double WARM_UP_ROUND_NANOS = 2e6;

    private static final double PERCENTILE_SHARE = 0.25;
    private static final int MAX_GROWTH = 8;

    private final Exercise exercise;
    private final Conversation follower;
    private final DoubleConsumer progress;
    private final double plannedNanos;
    private double measuredNanos;
    private double nanosPerOperation = ROUND_NANOS;
    private long lastRound = 1;

    private Leader(Exercise exercise, Conversation follower, DoubleConsumer progress, double plannedNanos) {
        this.exercise = exercise;
        this.follower = follower;
        this.progress = progress;
        this.plannedNanos = plannedNanos;
    }

    /** Runs a test, and tells {@code progress} which share of it is done.  */
    static Result measure(
            Session session,
            Conversation follower,
            Plan plan,
            MeasurementSchedule.Timing timing,
            DoubleConsumer progress) {
        follower.say(plan.test().toString());
        follower.say(Long.toString(plan.size()));
        follower.say(Boolean.toString(plan.verify()));
        double nanos = timing.seconds() * 1e9;
        double warmUpNanos = timing.maxWarmUpSeconds() * 1e9;
        double sliceNanos = timing.sliceSeconds() * 1e9;
        double percentileNanos = plan.test().measure() == Plan.Measure.LAT ? nanos * PERCENTILE_SHARE : 0;
        try (Exercise exercise = session.open(plan)) {
            follower.listen();
            var leader = new Leader(exercise, follower, progress, nanos + percentileNanos);
            var latencies = new Histogram(3);
            boolean isWarmedUp = leader.warmUp(warmUpNanos, sliceNanos, exercise::lead);
            double mean = leader.runFor(nanos, ROUND_NANOS, exercise::lead);
            if (percentileNanos > 0) {
                LongConsumer timed = operations -> timeEach(exercise, operations, latencies);
                leader.warmUp(warmUpNanos * PERCENTILE_SHARE, sliceNanos, timed);
                latencies.reset();
                leader.runFor(percentileNanos, ROUND_NANOS, timed);
            }
            follower.say(END);
            return new Result(plan, exercise.device(), mean, latencies, isWarmedUp);
        }
    }

    /** Runs until the compilers at both ends have gone quiet, and returns false if the time was over before that. */
    private boolean warmUp(double limitNanos, double sliceNanos, LongConsumer round) {
        long start = System.nanoTime();
        double quietNanos = Math.max(QUIET_SHARE * sliceNanos, NAP_NANOS / 2.0);
        while (System.nanoTime() - start < limitNanos) {
            long before = backgroundNanos();
            runFor(Math.min(sliceNanos, limitNanos), WARM_UP_ROUND_NANOS, round);
            // Beside two polling threads the compilers may get no processor, so their work shows only in a pause.
            for (int naps = 0; naps < MAX_NAPS && areCompilersBusyDuringNap(); naps++) {
                if (System.nanoTime() - start >= limitNanos) return false;
            }
            if (backgroundNanos() - before <= quietNanos) return true;
        }
        return false;
    }

    private boolean areCompilersBusyDuringNap() {
        long before = backgroundNanos();
        LockSupport.parkNanos(NAP_NANOS);
        return backgroundNanos() - before > NAP_NANOS / 2;
    }

    private long backgroundNanos() {
        follower.say(BACKGROUND);
        return Long.parseLong(follower.listen()) + Background.cpuNanos();
    }

    private static void timeEach(Exercise exercise, long operations, Histogram latencies) {
        for (long i = 0; i < operations; i++) {
            long start = System.nanoTime();
            exercise.lead(1);
            latencies.recordValue(System.nanoTime() - start);
        }
    }

    /** Returns the mean nanoseconds of an operation. */
    private double runFor(double nanos, double roundNanos, LongConsumer round) {
        long start = System.nanoTime();
        long operations = 0;
        long elapsed = 0;
        do {
            long fitting = (long) (Math.min(roundNanos, nanos) / nanosPerOperation);
            long count = Math.clamp(fitting, 1, Math.min(MAX_GROWTH * lastRound, exercise.maxOperationsPerRound()));
            long took = runRound(count, round);
            elapsed += took;
            operations += count;
            if (roundNanos == ROUND_NANOS) measuredNanos += (double) took;
            progress.accept(Math.min(1, measuredNanos / plannedNanos));
        } while (System.nanoTime() - start < nanos);
        return (double) elapsed / operations;
    }

    private long runRound(long count, LongConsumer round) {
        follower.say(Long.toString(count));
        follower.listen();
        long start = System.nanoTime();
        long elapsed;
        try {
            round.accept(count);
            elapsed = Math.max(1, System.nanoTime() - start);
            exercise.endRound();
        } catch (CommandFailure failure) {
            throw follower.explanationOr(failure);
        }
        follower.listen();
        nanosPerOperation = (double) elapsed / count;
        lastRound = count;
        return elapsed;
    }
}

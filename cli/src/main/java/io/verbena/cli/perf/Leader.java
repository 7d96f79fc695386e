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
    private static final double WARM_UP_SLICE_NANOS = 200e6;
    private static final double MAX_WARM_UP_NANOS = 5e9;
    private static final double WARM_UP_FACTOR = 30;
    private static final double QUIET_SHARE = 0.1;
    private static final long NAP_NANOS = 30_000_000;
    /** So that no transport takes this end for dead. */
    private static final int MOST_NAPS = 30;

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
    static Result measure(Session session, Conversation follower, Plan plan, double seconds, DoubleConsumer progress) {
        follower.say(plan.test().toString());
        follower.say(Long.toString(plan.size()));
        follower.say(Boolean.toString(plan.verify()));
        double nanos = seconds * 1e9;
        double warmUpNanos = Math.min(MAX_WARM_UP_NANOS, WARM_UP_FACTOR * nanos);
        double percentileNanos = plan.test().measure() == Plan.Measure.LAT ? nanos * PERCENTILE_SHARE : 0;
        try (Exercise exercise = session.open(plan)) {
            follower.listen();
            var leader = new Leader(exercise, follower, progress, nanos + percentileNanos);
            var latencies = new Histogram(3);
            leader.warmUp(warmUpNanos, exercise::lead);
            double mean = leader.runFor(nanos, ROUND_NANOS, exercise::lead);
            if (percentileNanos > 0) {
                LongConsumer timed = operations -> timeEach(exercise, operations, latencies);
                leader.warmUp(warmUpNanos * PERCENTILE_SHARE, timed);
                latencies.reset();
                leader.runFor(percentileNanos, ROUND_NANOS, timed);
            }
            follower.say(END);
            return new Result(plan, exercise.device(), mean, latencies);
        }
    }

    /** Runs until the compilers at both ends have gone quiet, or the time is over. */
    private void warmUp(double limitNanos, LongConsumer round) {
        long start = System.nanoTime();
        double slice = Math.min(WARM_UP_SLICE_NANOS, limitNanos);
        while (System.nanoTime() - start < limitNanos
                && areCompilersBusyDuring(() -> runFor(slice, WARM_UP_ROUND_NANOS, round), QUIET_SHARE * slice)) {
            // Beside two polling threads they may get no processor of their own.
            for (int naps = 0; naps < MOST_NAPS && System.nanoTime() - start < limitNanos; naps++) {
                if (!areCompilersBusyDuring(() -> LockSupport.parkNanos(NAP_NANOS), NAP_NANOS / 2.0)) break;
            }
        }
    }

    private boolean areCompilersBusyDuring(Runnable action, double quietNanos) {
        long before = backgroundNanos();
        action.run();
        return backgroundNanos() - before > quietNanos;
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

package io.verbena.cli.inspect;

import java.io.IOException;
import java.util.Locale;

/** A path's speed, measured for a moment only, so that it shows the order of magnitude. */
record PathSpeed(double roundTripMicros, double bytesPerSecond) {
    private static final long ROUND_TRIPS_NANOS = 200_000_000;
    private static final long WINDOW_NANOS = 250_000_000;
    private static final int WINDOWS = 4;

    /** One exchange with the peer. */
    @FunctionalInterface
    interface Step {
        void run() throws IOException, InterruptedException;
    }

    /** The best of several windows counts, because the first ones include the JIT compiler's work. */
    static PathSpeed measure(Step roundTrip, Step transfer, long transferBytes)
            throws IOException, InterruptedException {
        double perSecond = 0;
        long start = System.nanoTime();
        for (int window = 0; window < WINDOWS && System.nanoTime() - start < 2 * WINDOWS * WINDOW_NANOS; window++)
            perSecond = Math.max(perSecond, timesPerSecond(transfer, WINDOW_NANOS));
        return new PathSpeed(1e6 / timesPerSecond(roundTrip, ROUND_TRIPS_NANOS), perSecond * transferBytes);
    }

    private static double timesPerSecond(Step step, long nanos) throws IOException, InterruptedException {
        long start = System.nanoTime();
        long times = 0;
        for (; System.nanoTime() - start < nanos; times++) step.run();
        return times * 1e9 / (System.nanoTime() - start);
    }

    @Override
    public String toString() {
        return String.format(
                Locale.ROOT, "%.1f MiB/s, round trip %.0f us", bytesPerSecond / (1 << 20), roundTripMicros);
    }
}

package io.verbena.bench;

import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;

/** Keeps a benchmark from reporting the figure of a fallback path as that of the best one. */
final class ExpectedDevice {
    private ExpectedDevice() {}

    /** A named device never falls back, so only {@code auto} needs the check. */
    static void check(Context context, ChosenPath path) {
        String best = FarHost.isOtherHost() ? "tcp" : "shm";
        if (context.options().device().equals("auto") && !path.device().equals(best))
            throw new IllegalStateException("The connection is not on " + best + ", but on " + path + ".");
    }
}

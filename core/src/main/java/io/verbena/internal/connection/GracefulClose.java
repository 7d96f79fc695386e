package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.EventLoop;
import java.time.Duration;
import java.util.function.LongSupplier;

/**
 * The deadline of a connection that is delivering its last data. The close may take any time while it makes progress, and
 * is given up once it has made none for the close timeout.
 */
public final class GracefulClose {
    private static final long MAX_PERIOD_NANOS = MILLISECONDS.toNanos(250);

    private final EventLoop.Timer timer;
    private final long timeoutNanos;
    private final long periodNanos;
    private final LongSupplier progress;
    private final Runnable onCheck;
    private final Runnable onTimeout;
    private long lastProgress;
    private long stalledNanos;

    /**
     * @param progress returns a number that changes whenever the close has come nearer to its end
     * @param onCheck runs after each check that has not timed out
     */
    public GracefulClose(
            EventLoop loop, Duration timeout, LongSupplier progress, Runnable onCheck, Runnable onTimeout) {
        this.timer = loop.newTimer(this::check);
        this.timeoutNanos = timeout.toNanos();
        this.periodNanos = Math.min(MAX_PERIOD_NANOS, timeoutNanos / 2);
        this.progress = progress;
        this.onCheck = onCheck;
        this.onTimeout = onTimeout;
    }

    public void start() {
        lastProgress = progress.getAsLong();
        timer.start(periodNanos);
    }

    /** Time is counted in checks, so that a pause of this process is not held against the peer. */
    private void check() {
        long current = progress.getAsLong();
        stalledNanos = current == lastProgress ? stalledNanos + periodNanos : 0;
        lastProgress = current;
        if (stalledNanos >= timeoutNanos) {
            onTimeout.run();
        } else {
            timer.start(Math.min(periodNanos, timeoutNanos - stalledNanos));
            onCheck.run();
        }
    }

    /** Whether there has been no progress for that long, or for so long that the next check would time out. */
    public boolean hasStalledFor(long nanos) {
        return stalledNanos >= Math.min(nanos, timeoutNanos - periodNanos);
    }

    public void stop() {
        timer.stop();
    }
}

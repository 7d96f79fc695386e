package io.verbena.internal.connection;

import io.verbena.internal.runtime.EventLoop;
import java.time.Duration;
import java.util.random.RandomGenerator;

/**
 * Has a connection check on its peer about four times in each peer timeout. The check is normally an empty WRITE, which
 * the peer's device answers, so a peer that is alive but busy is not given up.
 */
public final class KeepAlive {
    private final EventLoop.Timer timer;
    private final RandomGenerator random;
    private final long periodNanos;
    private final Runnable check;

    public KeepAlive(EventLoop loop, RandomGenerator random, Duration peerTimeout, Runnable check) {
        this.timer = loop.newTimer(this::onTimer);
        this.random = random;
        this.periodNanos = peerTimeout.toNanos() / 4;
        this.check = check;
    }

    /** The periods vary, so that connections that were made together do not all check at the same moment. */
    public void start() {
        timer.start(random.nextLong(periodNanos * 3 / 4, periodNanos));
    }

    private void onTimer() {
        start(); // The timer is restarted first, because the check may find the peer dead and stop it.
        check.run();
    }

    public boolean isRunning() {
        return timer.isRunning();
    }

    public void stop() {
        timer.stop();
    }
}

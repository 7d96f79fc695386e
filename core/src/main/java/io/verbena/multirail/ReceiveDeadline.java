package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.EventLoop;
import java.time.Duration;

/**
 * The timeout of a blocking receive. Withdrawing a buffer makes the peer start its message again, so a loop of short
 * receives would never get a long message. The deadline therefore waits while a message is on its way and makes
 * progress.
 */
final class ReceiveDeadline {
    private static final long CHECK_NANOS = MILLISECONDS.toNanos(5);

    private final Channel channel;
    private final Runnable onExpired;
    private final EventLoop.Timer timer;
    private long chunksAtCheck = -1;
    private long progressAt;

    ReceiveDeadline(Channel channel, Duration timeout, Runnable onExpired) {
        this.channel = channel;
        this.onExpired = onExpired;
        this.timer = channel.shared.loop.newTimer(this::check);
        timer.start(timeout);
    }

    private void check() {
        ChunkReceiver receiver = channel.receiver;
        long now = channel.shared.loop.now();
        if (receiver.chunksTaken != chunksAtCheck) progressAt = now;
        chunksAtCheck = receiver.chunksTaken;
        boolean isStalled =
                now - progressAt > 2 * channel.shared.options.maxTimeout().toNanos();
        // A result that is known is delivered later in this poll.
        boolean hasResults =
                receiver.reported < receiver.completed || channel.state().hasEnded();
        if (hasResults || (receiver.isMessageOnItsWay() && !isStalled)) timer.start(CHECK_NANOS);
        else onExpired.run();
    }

    void stop() {
        timer.stop();
    }
}

package io.verbena.internal.channel;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.QueuePair;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** Closes a device's stopped queue pairs once they have flushed, and runs other actions that have to wait for the device. */
final class DeferredCloser {
    private static final long CHECK_NANOS = MILLISECONDS.toNanos(1);

    /** A NIC that has not reported a flush within this time never will. */
    private static final long MAX_FLUSH_NANOS = SECONDS.toNanos(1);

    private record Closing(@Nullable QueuePair pair, Runnable then, long beganAt) {}

    private final Queue<Closing> closing = new ArrayDeque<>();
    private final DeviceQueues queues;
    private final Adapter adapter;
    private final long minDelayNanos;
    private final EventLoop.Timer check;

    DeferredCloser(DeviceQueues queues) {
        this(queues, CHECK_NANOS);
    }

    DeferredCloser(DeviceQueues queues, long minDelayNanos) {
        this.minDelayNanos = minDelayNanos;
        this.queues = queues;
        this.adapter = queues.adapter;
        this.check = queues.loop.newTimer(this::closeDue);
    }

    /** Closes the pair, if there is one, and then runs the action. Both happen in a later tick, in the order of the calls. */
    void add(@Nullable QueuePair pair, Runnable then) {
        closing.add(new Closing(pair, then, queues.loop.now()));
        if (!check.isRunning()) check.start(minDelayNanos);
    }

    private void closeDue() {
        long now = queues.loop.now();
        check.start(CHECK_NANOS);
        if (adapter.kind == Adapter.Kind.NIC) queues.contextState.adapters.takeEvents();
        // The provider of a NIC saves a closing pair's completions itself, and handing out all of them could take long.
        if (!adapter.hasSlowControlCalls) queues.pollUntilDrained();
        while (!closing.isEmpty() && isDue(closing.element(), now)) {
            if (queues.isControlCallDeferred()) {
                check.start(0);
                return;
            }
            queues.onControlCall();
            Closing oldest = closing.element();
            closePair(oldest);
            // The device may give the pair's number to a new pair, which must not get the completions that are left.
            if (oldest.pair != null
                    && oldest.pair.options().sharedReceiveQueue().isPresent()
                    && adapter.hasSlowControlCalls) queues.postponeAll();
            closing.remove().then.run();
        }
        if (closing.isEmpty()) check.stop();
        else check.start(Math.max(CHECK_NANOS, closing.element().beganAt + minDelayNanos - now));
    }

    private boolean isDue(Closing oldest, long now) {
        boolean hasFlushed = oldest.pair == null || adapter.hasFlushed(oldest.pair);
        return now - oldest.beganAt >= (hasFlushed ? minDelayNanos : Math.max(minDelayNanos, MAX_FLUSH_NANOS));
    }

    private void closePair(Closing each) {
        if (each.pair == null) return;
        each.pair.close();
        adapter.forget(each.pair);
    }

    void closePairsNow() {
        check.stop();
        closing.forEach(this::closePair);
    }

    /** Runs the remaining actions, after {@link #closePairsNow}. */
    void finish() {
        while (!closing.isEmpty()) closing.remove().then.run();
    }
}

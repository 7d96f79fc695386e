package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** What all polled endpoints do alike: when they may be polled, how they sleep, and how they close. */
public final class PollGuard {
    private static final Duration CLOSING_NAP = Duration.ofMillis(100);

    private final ContextState contextState;
    private final EventLoop loop;
    private final IntSupplier poll;
    private final Poller.Source deadline;
    private ContextState.Child child = () -> {};
    private @Nullable Poller ownPoller;
    private boolean isPolling;
    private boolean isClosed;
    private boolean isReleased;
    private @Nullable RdmaException failure;

    public PollGuard(ContextState contextState, EventLoop loop, IntSupplier poll, Poller.Source deadline) {
        this.contextState = contextState;
        this.loop = loop;
        this.poll = poll;
        this.deadline = deadline;
    }

    public static IllegalStateException closed() {
        return new IllegalStateException("This endpoint is closed.");
    }

    static RdmaException broken(Throwable cause) {
        return new RdmaException(
                RdmaException.Kind.FAILED,
                "The endpoint has broken, and has been closed: %s. Remove that cause, and open a new one."
                        .formatted(cause),
                cause);
    }

    /**
     * Notes that the endpoint's own code has thrown in a poll, which leaves it in an unknown state. The endpoint is to
     * abort, so that its peers find it dead, and to rethrow. Returns the cause for what it has to fail.
     */
    public RdmaException failed(Throwable cause) {
        isPolling = false;
        if (failure == null) failure = broken(cause);
        return failure;
    }

    public void closeWithContext(Runnable close) {
        child = contextState.adopt(close, this::checkNotPolling);
    }

    public void checkOpen() {
        if (isClosed) throw failure == null ? closed() : new IllegalStateException(failure.getMessage(), failure);
    }

    private void checkIdle() {
        checkOpen();
        checkNotPolling();
    }

    public void checkNotPolling() {
        if (isPolling)
            throw new IllegalStateException(
                    "A handler cannot poll or close its endpoint or its context. Do that after poll() returns.");
    }

    public void beginPoll() {
        checkIdle();
        isPolling = true;
    }

    public void endPoll() {
        isPolling = false;
    }

    public Poller.Membership join(Poller poller) {
        checkOpen();
        return loop.join(poller, deadline);
    }

    /** Polls and sleeps in turn, until a poll has done work or the time is over. Returns the work. */
    public int await(Duration timeout) throws InterruptedException {
        int work = poll.getAsInt();
        if (work > 0) return work;
        Poller poller = ownPoller();
        long nanos = NANOSECONDS.convert(timeout);
        long start = loop.now();
        for (long left = nanos; work == 0 && left > 0; left = nanos - (loop.now() - start)) {
            poller.awaitNanos(left);
            work = poll.getAsInt();
        }
        return work;
    }

    private Poller ownPoller() {
        if (ownPoller != null) return ownPoller;
        ownPoller = contextState.platform.pollers().get();
        var _ = join(ownPoller);
        return ownPoller;
    }

    /**
     * Polls until {@code drain} returns true, and then aborts. So does an interrupt, or a handler that throws.
     *
     * @param drain begins to close whatever is open, and tells whether all has ended
     */
    public void close(BooleanSupplier drain, Runnable abort) {
        if (isClosed) return;
        checkIdle();
        try {
            while (!contextState.isAborting() && !drain.getAsBoolean()) await(CLOSING_NAP);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        } finally {
            abort.run();
        }
    }

    /** Runs {@code release}, unless it has run before. One that an {@link Error} has cut short is run again. */
    public void abort(Runnable release) {
        if (isReleased) return;
        isClosed = isReleased = true;
        child.leave();
        try {
            release.run();
        } catch (Error cutShort) {
            isReleased = false;
            throw cutShort;
        } finally {
            if (ownPoller != null) ownPoller.close();
        }
    }
}

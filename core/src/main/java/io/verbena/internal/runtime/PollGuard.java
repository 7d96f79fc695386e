package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The life cycle that all polled endpoints share: when an endpoint may be polled, how it sleeps, how it closes, and
 * how it breaks. An endpoint breaks when its own code throws in a poll. Its state is then unknown, so it aborts, and
 * its peers find it dead.
 */
public final class PollGuard {
    private static final Duration DRAIN_CHECK = Duration.ofMillis(100);

    /** The steps in which the transports differ. */
    public interface Transport {
        /** Polls the queues, ticks the loop and processes the ready list. Returns the work done. */
        int poll();

        default void prepareToSleep() {}

        /** Begins to close whatever is open, and returns whether everything has ended. It is called repeatedly. */
        boolean drain();

        /**
         * Ends every connection at once and frees the queues. It is called again if an {@link Error} cuts it short.
         *
         * @param cause why the endpoint has broken, or null if it was closed or aborted
         */
        void release(@Nullable RdmaException cause);
    }

    public final ContextState contextState;
    public final EventLoop loop;
    public final ReadyList readyList;

    private final Transport transport;
    private ContextState.CloseHook closeHook = () -> {};
    private @Nullable Poller ownPoller;
    private boolean isPolling;
    private boolean isInUserCode;
    private boolean isClosing;
    private boolean isClosed;
    private boolean isReleased;
    private @Nullable Error pendingError;
    private @Nullable RdmaException failure;

    public PollGuard(ContextState contextState, Transport transport) {
        contextState.checkOpen();
        this.contextState = contextState;
        this.loop = new EventLoop(contextState.platform);
        this.readyList = new ReadyList(loop);
        this.transport = transport;
    }

    /** Returns the failure of an operation that its endpoint's close has ended. */
    public static RdmaException closed() {
        return new RdmaException(RdmaException.Kind.DISCONNECTED, "This endpoint is closed.");
    }

    static RdmaException broken(Throwable cause) {
        return new RdmaException(
                RdmaException.Kind.FAILED,
                "The endpoint has broken, and has been closed: %s. Remove that cause, and open a new one."
                        .formatted(cause),
                cause);
    }

    /** Has the context run {@code close} when the context closes. */
    public void closeWithContext(Runnable close) {
        closeHook = contextState.adopt(close, this::checkNotPolling);
    }

    /** Whether the endpoint has begun to close, or has closed. */
    public boolean isClosing() {
        return isClosing;
    }

    public boolean isClosed() {
        return isClosed;
    }

    /** Returns why the endpoint has broken, or null. */
    public @Nullable RdmaException failure() {
        return failure;
    }

    public void checkOpen() {
        if (isClosed) checkNotClosing();
    }

    public void checkNotClosing() {
        if (failure != null) throw new IllegalStateException(failure.getMessage(), failure);
        if (isClosing) throw new IllegalStateException("This endpoint is closed.");
    }

    private void checkNotPolling() {
        if (isPolling)
            throw new IllegalStateException(
                    "A handler cannot poll or close its endpoint or its context. Do that after poll() returns.");
    }

    /** Until {@link #leaveUserCode}, an exception is the user's: it leaves the poll without breaking the endpoint. */
    public void enterUserCode() {
        isInUserCode = true;
    }

    public void leaveUserCode() {
        isInUserCode = false;
    }

    /** Has the next poll throw {@code error} and break the endpoint, because a call outside a poll was cut short. */
    public void breakInNextPoll(Error error) {
        pendingError = error;
    }

    public int poll() {
        beginPoll();
        try {
            return endPoll(transport.poll());
        } catch (RuntimeException | Error thrown) {
            onPollFailed(thrown);
            throw thrown;
        }
    }

    /**
     * The first step of {@link #poll}. An endpoint whose poll takes only nanoseconds runs the steps itself, which saves
     * it a virtual call.
     */
    public void beginPoll() {
        if (isClosed || isPolling || pendingError != null) refusePoll();
        isPolling = true;
    }

    private void refusePoll() {
        checkOpen();
        checkNotPolling();
        Error error = Objects.requireNonNull(pendingError);
        onPollFailed(error);
        throw error;
    }

    /** Returns {@code work}. */
    public int endPoll(int work) {
        isPolling = false;
        return work;
    }

    public void onPollFailed(Throwable thrown) {
        isPolling = false;
        if (!isInUserCode) onBroken(thrown);
        isInUserCode = false;
    }

    private void onBroken(Throwable thrown) {
        // Describing the failure takes memory too. If that throws, the next poll tries again.
        if (thrown instanceof Error error) breakInNextPoll(error);
        try {
            release(broken(thrown));
        } catch (RuntimeException second) {
            thrown.addSuppressed(second);
        }
    }

    /** Returns how long the endpoint may sleep if nothing arrives, or {@link Long#MAX_VALUE}. */
    public long nanosToDeadline() {
        transport.prepareToSleep();
        long nanos = loop.prepareToSleep();
        return readyList.isEmpty() && pendingError == null ? nanos : 0;
    }

    public Poller.Membership join(Poller poller) {
        checkOpen();
        return loop.join(poller, this::nanosToDeadline);
    }

    /** Polls and sleeps in turn, until a poll has done work or the time is over. Returns the work done. */
    public int await(Duration timeout) throws InterruptedException {
        int work = poll();
        if (work > 0) return work;
        Poller poller = ownPoller();
        long nanos = NANOSECONDS.convert(timeout);
        long start = loop.now();
        for (long left = nanos; work == 0 && left > 0; left = nanos - (loop.now() - start)) {
            poller.awaitNanos(left);
            work = poll();
        }
        return work;
    }

    private Poller ownPoller() {
        if (ownPoller != null) return ownPoller;
        ownPoller = contextState.platform.pollers().get();
        var _ = join(ownPoller);
        return ownPoller;
    }

    /** Begins a graceful close, and returns whether every connection has ended. */
    public boolean drain() {
        isClosing = true;
        return transport.drain();
    }

    /** Polls until every connection has closed gracefully. An interrupt, or a handler that throws, aborts the rest. */
    public void close() {
        if (!isClosed) checkNotPolling();
        try {
            while (!isClosed && !contextState.isAborting() && !drain()) await(DRAIN_CHECK);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        } finally {
            release(null);
        }
    }

    public void abort() {
        checkNotPolling();
        release(null);
    }

    /** Closes at once, as broken if there is a cause. A second call only finishes what an {@link Error} cut short. */
    public void release(@Nullable RdmaException cause) {
        if (isReleased) return;
        if (failure == null) failure = cause;
        isClosing = isClosed = isReleased = true;
        closeHook.leave();
        try {
            transport.release(failure);
        } catch (Error cutShort) {
            isReleased = false;
            throw cutShort;
        } finally {
            if (ownPoller != null) ownPoller.close();
        }
    }
}

package io.verbena.stream;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Makes one kind of non-blocking stream call block, as a socket's would: it retries the call after each event. */
final class BlockingWait {
    /** One try of the call. It runs under the driver's lock. */
    @FunctionalInterface
    interface Attempt {
        /** Returns 0 to wait and be tried again. */
        long run() throws IOException;
    }

    private final BlockingStreamEndpoint endpoint;
    private final BlockingDriver driver;
    private final String action;
    private final ReentrantLock callerLock = new ReentrantLock();
    private @Nullable Promise<Boolean> waiter;
    private volatile long timeoutNanos = Long.MAX_VALUE;

    BlockingWait(BlockingStreamEndpoint endpoint, String action) {
        this.endpoint = endpoint;
        this.driver = endpoint.driver;
        this.action = action;
    }

    /** Zero means no timeout, as on a socket. */
    void setTimeout(Duration timeout) {
        if (timeout.isNegative())
            throw new IllegalArgumentException("A timeout cannot be negative. Duration.ZERO means none.");
        timeoutNanos = timeout.isZero() ? Long.MAX_VALUE : NANOSECONDS.convert(timeout);
    }

    /** Has the waiting thread try again. Hold the driver's lock. */
    void signal() {
        if (waiter != null) waiter.succeed(true);
        waiter = null;
    }

    /** Tries until the result is not 0, and returns the result. Threads take turns, within the same timeout. */
    long retry(Attempt attempt) throws IOException {
        long nanos = timeoutNanos;
        long start = nanos == Long.MAX_VALUE ? 0 : System.nanoTime();
        try {
            if (!callerLock.tryLock() && !callerLock.tryLock(nanos, NANOSECONDS)) throw timedOut(nanos);
            try {
                return keepTrying(attempt, start, nanos);
            } finally {
                callerLock.unlock();
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw StreamErrors.causedBy(
                    new InterruptedIOException("Interrupted while waiting to " + action + "."), interrupted);
        }
    }

    private long keepTrying(Attempt attempt, long start, long nanos) throws IOException, InterruptedException {
        for (boolean hasWaited = false; ; hasWaited = true) {
            Promise<Boolean> promise;
            driver.lock();
            try {
                if (driver.hasEnded()) throw StreamErrors.closed(driver.failure());
                long result = attempt.run();
                if (result != 0) return result;
                promise = driver.newPromise();
                waiter = promise;
                if (nanos != Long.MAX_VALUE)
                    promise.onTimeout(
                            Duration.ofNanos(nanos - (System.nanoTime() - start)), () -> promise.succeed(false));
            } catch (ClosedChannelException closed) {
                throw hasWaited ? new AsynchronousCloseException() : closed;
            } finally {
                endpoint.unlock();
            }
            if (!await(promise)) throw timedOut(nanos);
        }
    }

    private boolean await(Promise<Boolean> promise) throws IOException, InterruptedException {
        try {
            return promise.await();
        } catch (RdmaException endpointClosed) {
            if (driver.failure() != null) throw StreamErrors.closed(driver.failure());
            throw StreamErrors.causedBy(new AsynchronousCloseException(), endpointClosed);
        }
    }

    private SocketTimeoutException timedOut(long nanos) {
        return new SocketTimeoutException(
                "Could not %s within %s.".formatted(action, OptionChecks.time(Duration.ofNanos(nanos))));
    }
}

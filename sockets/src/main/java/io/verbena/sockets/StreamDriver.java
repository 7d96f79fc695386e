package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingLifecycle;
import io.verbena.internal.util.Threads;
import io.verbena.stream.StreamEndpoint;
import io.verbena.stream.StreamOptions;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * The stream endpoint of all {@link StreamLink}s of a process, behind one lock. Threads that spin poll it for themselves, and
 * the driver's own thread polls whenever none does. Thread-safe.
 */
final class StreamDriver {
    /** The driver's thread takes over when no other has polled for this long. */
    private static final long NAP_NANOS = MILLISECONDS.toNanos(1);

    /** The least depth keeps a stream's share of the pool at 128 KiB. */
    private static final StreamOptions OPTIONS = StreamOptions.builder()
            .receiveDepth(16)
            .closeTimeout(SocketsOptions.TCP_PATIENCE)
            .build();

    private static final long EXIT_TIMEOUT_NANOS = SECONDS.toNanos(30);

    /** The lock guards the endpoint, and the set of the links whose streams have not ended. */
    final StreamEndpoint endpoint;

    final Set<StreamLink> links = new HashSet<>();

    private final Context context;
    private final ReentrantLock lock = new ReentrantLock();
    private final Poller poller = Poller.open();
    private final Thread thread;
    private volatile long callerPolledAt = System.nanoTime() - NAP_NANOS;

    /** Throws {@link RdmaException} if the devices cannot be opened. */
    StreamDriver(ContextOptions options) {
        this.context = Context.open(options);
        this.endpoint = BlockingLifecycle.onOwnContext(context::close, () -> StreamEndpoint.open(context, OPTIONS));
        var _ = endpoint.join(poller);
        this.thread = BackgroundThreads.startLoop("streams", this::runOnce);
    }

    @SuppressWarnings("LockNotBeforeTry") // The caller unlocks.
    void lock() {
        lock.lock();
    }

    /** The caller may have raised events or started timers, which a sleeping driver does not know of. */
    void unlock() {
        lock.unlock();
        poller.wakeup();
    }

    void tryPoll() {
        callerPolledAt = System.nanoTime();
        if (lock.hasQueuedThreads() || !lock.tryLock()) return;
        try {
            var _ = poll();
        } finally {
            unlock();
        }
    }

    /** Has the driver's thread poll from now on, because a caller is about to sleep. */
    void takeOver() {
        long now = System.nanoTime();
        if (now - callerPolledAt >= NAP_NANOS) return;
        callerPolledAt = now - NAP_NANOS;
        LockSupport.unpark(thread);
    }

    /** An endpoint that breaks has ended its streams without a word to their handlers. */
    private int poll() {
        try {
            return endpoint.isOpen() ? endpoint.poll() : 0;
        } finally {
            if (!endpoint.isOpen()) List.copyOf(links).forEach(StreamLink::onChange);
        }
    }

    private boolean runOnce() {
        long nap = callerPolledAt + NAP_NANOS - System.nanoTime();
        if (nap > 0) {
            LockSupport.parkNanos(nap);
            return true;
        }
        if (lock.hasQueuedThreads()) LockSupport.parkNanos(1);
        lock.lock();
        try {
            if (poll() == 0 && endpoint.isOpen()) poller.awaitNanos(Long.MAX_VALUE, lock);
            return endpoint.isOpen();
        } catch (InterruptedException _) {
            return true; // Only close() ends this thread.
        } finally {
            lock.unlock();
        }
    }

    /** Closes every link, waits for their bytes to be delivered, and returns how many links may have lost bytes. */
    int close() {
        var wait = new PollingWait(EXIT_TIMEOUT_NANOS);
        int undelivered;
        do {
            undelivered = closeLinks();
        } while (undelivered > 0 && wait.pause());
        lock();
        try {
            context.abort();
            var _ = poll();
        } finally {
            unlock();
        }
        LockSupport.unpark(thread);
        Threads.awaitEnd(thread);
        poller.close();
        return undelivered;
    }

    private int closeLinks() {
        lock();
        try {
            List.copyOf(links).forEach(link -> link.close(false));
            return links.size();
        } finally {
            unlock();
        }
    }
}

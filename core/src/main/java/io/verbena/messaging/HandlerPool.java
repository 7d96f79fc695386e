package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.util.PrintableText;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The virtual threads that run a {@link RequestServer}'s handler. Handing a request to another thread would cost several
 * round trips, so each thread receives for itself, and one more thread waits in case the others are slow. Thread-safe.
 */
final class HandlerPool {
    static final CounterSchema<HandlerPool> COUNTERS = CounterSchema.<HandlerPool>empty()
            .level("handlers.running", "Handlers of a request server that are running", HandlerPool::running)
            .count("handlers.failed", "Handlers that threw, or gave no reply", it -> it.failed.sum())
            .count(
                    "handlers.skipped",
                    "Requests that were not handled because their callers had given up",
                    it -> it.skipped.sum());

    private static final Duration IDLE_TIMEOUT = Duration.ofSeconds(10);

    /** Under steady traffic a thread never parks, and would keep its carrier from other virtual threads for ever. */
    private static final class CarrierYielder {
        private static final long YIELD_INTERVAL_NANOS = 2_000_000;

        private long yieldedAt = System.nanoTime();

        @SuppressWarnings("ThreadPriorityCheck")
        void yieldIfDue(long now) {
            if (now - yieldedAt < YIELD_INTERVAL_NANOS) return;
            Thread.yield();
            yieldedAt = System.nanoTime();
        }
    }

    private final BlockingEndpoint endpoint;
    private final RequestHandler handler;
    private final Consumer<RdmaException> onEndpointEnded;
    private final int maxThreads;
    private final ThreadFactory factory =
            Thread.ofVirtual().name("verbena-handler-", 0).factory();
    private final LongAdder failed = new LongAdder();
    private final LongAdder skipped = new LongAdder();

    private final Set<Thread> threads = new HashSet<>();
    private final AtomicInteger running = new AtomicInteger();
    private volatile int threadCount;

    private volatile boolean isStopped;

    HandlerPool(BlockingEndpoint endpoint, RequestHandler handler, Consumer<RdmaException> onEndpointEnded) {
        this.endpoint = endpoint;
        this.handler = handler;
        this.onEndpointEnded = onEndpointEnded;
        this.maxThreads = endpoint.options().maxHandlers();
    }

    int running() {
        return running.get();
    }

    synchronized boolean ownsCurrentThread() {
        return threads.contains(Thread.currentThread());
    }

    /** Starts a thread if none waits for a request, and the bound allows. */
    synchronized void keepOneWaiting() {
        if (running() < threadCount || threadCount == maxThreads || isStopped) return;
        Thread thread = factory.newThread(this::serve);
        threads.add(thread);
        threadCount = threads.size();
        thread.start();
    }

    /** Takes no further request, and interrupts the handlers that still run. */
    synchronized void stop() {
        isStopped = true;
        threads.stream()
                .filter(thread -> !thread.equals(Thread.currentThread()))
                .forEach(Thread::interrupt);
    }

    private void serve() {
        try {
            var carrier = new CarrierYielder();
            boolean staysInPool = true;
            while (staysInPool && !isStopped) staysInPool = serveOne(carrier);
        } catch (RdmaException ended) {
            stop();
            onEndpointEnded.accept(ended);
        } finally {
            leave();
        }
    }

    /** Returns false if the thread is to end. */
    private boolean serveOne(CarrierYielder carrier) {
        ReceivedMessage request;
        try {
            request = endpoint.receiveAsWorker(IDLE_TIMEOUT).orElse(null);
        } catch (InterruptedException _) {
            return true;
        }
        if (request == null) return !isSpare();
        if (!request.sender().admit(request)) return true;
        boolean isHandedOver = false;
        int busy = running.incrementAndGet();
        long handledAt;
        try {
            if (busy >= threadCount) keepOneWaiting();
            Draft answer = handle(request);
            handledAt = System.nanoTime();
            isHandedOver = answer != null && request.tryAnswerAndClose(answer, handledAt);
        } finally {
            if (!isHandedOver) request.close();
            running.decrementAndGet();
        }
        carrier.yieldIfDue(handledAt);
        // A handler may have its thread interrupted on a cancellation, which must not strike a later request.
        return !request.isCancellationWatched();
    }

    /** Returns the reply or the error, or null if there is neither to send. */
    private @Nullable Draft handle(ReceivedMessage request) {
        if (request.isCancelled()) {
            skipped.increment();
            return null;
        }
        try {
            byte[] reply = handler.handle(request);
            if (reply == null && request.isRequest() && !request.isAnswered() && !request.isCancelled())
                throw new IllegalStateException("The handler has returned null without a reply. Return one, or throw.");
            return reply == null ? null : new Draft().add(reply);
        } catch (Throwable failure) {
            failed.increment();
            log(request, failure);
            return new Draft().errorReplyTo(request.id(), failure.toString());
        } finally {
            Thread.interrupted();
        }
    }

    /** An exception's text may quote the request, so the log gets a copy that cannot forge a line. */
    private static void log(ReceivedMessage request, Throwable failure) {
        System.getLogger(RequestServer.class.getName())
                .log(
                        request.isCancelled() ? Level.DEBUG : Level.WARNING,
                        "The handler has failed on a " + request + ".",
                        PrintableText.copyOf(failure));
    }

    private synchronized boolean isSpare() {
        return threadCount - running() > 1;
    }

    private synchronized void leave() {
        threads.remove(Thread.currentThread());
        threadCount = threads.size();
        keepOneWaiting();
    }
}

package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.Context;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/**
 * Serves requests with a {@link RequestHandler}, on up to {@link EndpointOptions#maxHandlers} virtual threads at a time.
 * Requests are handled in no fixed order, and one whose caller has given up by its turn is not handled. Thread-safe.
 */
public final class RequestServer implements AutoCloseable {
    private static final long DRAIN_CHECK_NANOS = 1_000_000;

    private final BlockingEndpoint endpoint;
    private final ContextState contextState;
    private final InetSocketAddress address;
    private final HandlerPool handlers;
    private final CounterTotals<HandlerPool> totals;
    private final ContextState.CloseHook closeHook;
    private final CompletableFuture<RequestServer> ended = new CompletableFuture<>();

    private RequestServer(BlockingEndpoint endpoint, InetSocketAddress local, RequestHandler handler) {
        this.endpoint = endpoint;
        this.contextState = endpoint.endpoint.shared.contextState;
        this.address = endpoint.listen(local);
        this.handlers = new HandlerPool(endpoint, Objects.requireNonNull(handler), this::onEndpointEnded);
        this.totals = contextState.counterRegistry.totalsOf("messaging", HandlerPool.COUNTERS);
        this.closeHook = contextState.adopt(this::close);
        totals.add(handlers);
        handlers.keepOneWaiting();
    }

    /**
     * Listens on a TCP port of all of this host's addresses, with a context of its own. Port 0 takes a free port.
     *
     * @throws RdmaException if the port cannot be bound
     */
    public static RequestServer start(int port, RequestHandler handler) {
        var local = new InetSocketAddress(port);
        return start(BlockingEndpoint.open(), local, handler);
    }

    public static RequestServer start(Context context, InetSocketAddress local, RequestHandler handler) {
        return start(context, EndpointOptions.defaults(), local, handler);
    }

    public static RequestServer start(
            Context context, EndpointOptions options, InetSocketAddress local, RequestHandler handler) {
        return start(BlockingEndpoint.open(context, options), local, handler);
    }

    private static RequestServer start(BlockingEndpoint endpoint, InetSocketAddress local, RequestHandler handler) {
        try {
            return new RequestServer(endpoint, local, handler);
        } catch (RuntimeException failure) {
            endpoint.abort();
            throw failure;
        }
    }

    /** Returns the address that the server listens on. */
    public InetSocketAddress address() {
        return address;
    }

    /** Returns the server's endpoint, for its peers, further listeners and requests of its own. Leave {@code receive} to the server. */
    public BlockingEndpoint endpoint() {
        return endpoint;
    }

    /** Returns the endpoint's counters, and {@code handlers.running}, {@code .failed} and {@code .skipped}. */
    public Counters counters() {
        return Counters.builder()
                .addAll(endpoint.counters())
                .addAll(HandlerPool.COUNTERS.of(handlers))
                .build();
    }

    /**
     * Completes when the server has closed, and fails if its endpoint breaks. The server's threads are daemons, so a
     * {@code main} method that only serves waits for this.
     */
    public CompletableFuture<RequestServer> ended() {
        return ended.copy();
    }

    /**
     * Like {@link #close}, but takes at most {@code timeout}, after which it aborts the connections.
     *
     * @return false if some request was still unfinished then, or on an interrupt
     * @throws IllegalStateException in one of this server's handlers
     */
    public boolean shutdown(Duration timeout) {
        if (handlers.ownsCurrentThread())
            throw new IllegalStateException("A handler cannot wait for its own server to shut down. Call close().");
        long start = System.nanoTime();
        boolean isDrained = drain(timeout, timeout);
        Thread deadline = Thread.startVirtualThread(() -> {
            try {
                Thread.sleep(timeout.minusNanos(System.nanoTime() - start));
                endpoint.abort();
            } catch (InterruptedException _) {
                // The endpoint has closed in time.
            }
        });
        try {
            stop();
        } finally {
            deadline.interrupt();
        }
        return isDrained;
    }

    /**
     * Stops listening and refuses new requests, which a {@link RequestClient} then sends to the next server on the port.
     * It waits until every request that has arrived is answered, and closes the endpoint. If no request ends for {@link
     * EndpointOptions#closeTimeout}, the remaining ones fail, and their handlers are interrupted. A handler that calls this
     * method only begins the close.
     */
    @Override
    public void close() {
        if (handlers.ownsCurrentThread()) {
            Thread.ofPlatform().daemon(false).name("verbena-server-close").start(this::close);
            return;
        }
        Duration patience = endpoint.options().closeTimeout();
        if (!drain(ChronoUnit.FOREVER.getDuration(), patience) && mayWait()) {
            System.getLogger(RequestServer.class.getName())
                    .log(
                            Level.WARNING,
                            "Closing %s with unfinished requests, none of which has ended for %s. Raise closeTimeout, or use shutdown."
                                    .formatted(this, OptionChecks.time(patience)));
        }
        stop();
    }

    /** Returns whether all work has ended before the timeout, and without a longer standstill than {@code patience}. */
    private boolean drain(Duration timeout, Duration patience) {
        endpoint.stopAccepting();
        long start = System.nanoTime();
        long progressedAt = start;
        for (int left = workLeft(); left > 0; ) {
            long now = System.nanoTime();
            if (now - start >= NANOSECONDS.convert(timeout)
                    || now - progressedAt >= NANOSECONDS.convert(patience)
                    || !mayWait()) return false;
            LockSupport.parkNanos(DRAIN_CHECK_NANOS);
            int before = left;
            left = workLeft();
            if (left != before) progressedAt = System.nanoTime();
        }
        return true;
    }

    /** The inbox is asked first, because a handler that has answered may still be running. */
    private int workLeft() {
        return endpoint.inbox.unfinished() + handlers.running();
    }

    private boolean mayWait() {
        return !Thread.currentThread().isInterrupted() && !contextState.isAborting() && !ended.isDone();
    }

    private void stop() {
        closeHook.leave();
        try {
            endpoint.close();
        } finally {
            handlers.stop();
            totals.remove(handlers);
            ended.complete(this);
        }
    }

    private void onEndpointEnded(RdmaException cause) {
        closeHook.leave();
        totals.remove(handlers);
        if (cause.kind() == RdmaException.Kind.DISCONNECTED) ended.complete(this);
        else ended.completeExceptionally(cause);
    }

    @Override
    public String toString() {
        return "the server on port " + address.getPort();
    }
}

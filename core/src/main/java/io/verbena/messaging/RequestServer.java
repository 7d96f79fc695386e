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
     * Like {@link #close}, but waits for the handlers for at most {@code timeout} in all.
     *
     * @return false if some request was still unfinished then, or on an interrupt
     */
    public boolean shutdown(Duration timeout) {
        boolean isDrained = drain(timeout);
        stop();
        return isDrained;
    }

    /**
     * Stops listening and refuses new requests, which a {@link RequestClient} then sends to the next server on the port.
     * It waits until every request that has arrived is answered, and closes the endpoint. If no handler ends for {@link
     * EndpointOptions#closeTimeout}, the remaining ones are interrupted, and their callers' requests fail. A handler that
     * calls this method only begins the close.
     */
    @Override
    public void close() {
        if (handlers.ownsCurrentThread()) {
            Thread.ofPlatform().daemon(false).name("verbena-server-close").start(this::close);
            return;
        }
        Duration timeout = endpoint.options().closeTimeout();
        long finishedBefore;
        do finishedBefore = handlers.finished();
        while (!drain(timeout) && handlers.finished() != finishedBefore && mayWait());
        if (handlers.running() > 0 && mayWait()) {
            System.getLogger(RequestServer.class.getName())
                    .log(
                            Level.WARNING,
                            "%s interrupts %d handlers, none of which has ended for %s. Raise closeTimeout, or use shutdown."
                                    .formatted(this, handlers.running(), OptionChecks.time(timeout)));
        }
        stop();
    }

    private boolean drain(Duration timeout) {
        endpoint.stopAccepting();
        long start = System.nanoTime();
        while (!isDrained() && mayWait() && System.nanoTime() - start < NANOSECONDS.convert(timeout))
            LockSupport.parkNanos(DRAIN_CHECK_NANOS);
        return isDrained();
    }

    /** The inbox is asked first, because a handler that has answered may still be running. */
    private boolean isDrained() {
        return endpoint.hasFinishedAll() && handlers.running() <= (handlers.ownsCurrentThread() ? 1 : 0);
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

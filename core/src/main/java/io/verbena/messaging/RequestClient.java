package io.verbena.messaging;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingLifecycle;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Promise;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Sends requests to whichever server listens on a host and port. It has a connection of its own, which it makes when the
 * first request needs it, and again after a failure. A request waits for that within its timeout. Thread-safe.
 *
 * <p>A request that cannot have been delivered is sent on the next connection. One that may have been delivered fails
 * with its connection, unless the client is {@link #idempotent}. The kind of an {@link RdmaException} tells what has
 * happened:
 *
 * <ul>
 *   <li>{@code SERVER_ERROR}: the server has answered with an error.
 *   <li>{@code UNAVAILABLE} or {@code REFUSED}: the request was not delivered.
 *   <li>Any other kind: it may have been delivered.
 * </ul>
 *
 * The rules of {@link BlockingPeer} for buffers and futures hold here too.
 */
public final class RequestClient implements AutoCloseable {
    private final BlockingEndpoint endpoint;
    private final ContextState contextState;
    private final ClientCalls calls;
    private final RequestIds ids;
    private final boolean ownsEndpoint;
    private final boolean isIdempotent;

    private RequestClient(BlockingEndpoint endpoint, ClientCalls calls, boolean ownsEndpoint, boolean isIdempotent) {
        this.endpoint = endpoint;
        this.contextState = endpoint.endpoint.shared.contextState;
        this.calls = calls;
        this.ids = endpoint.requestIds;
        this.ownsEndpoint = ownsEndpoint;
        this.isIdempotent = isIdempotent;
    }

    /** Returns at once, whether or not the server runs. The client has an endpoint and a context of its own. */
    public static RequestClient open(String host, int port) {
        BlockingEndpoint endpoint = BlockingEndpoint.open();
        return BlockingLifecycle.onOwnContext(
                endpoint::abort, () -> new RequestClient(endpoint, new ClientCalls(endpoint, host, port), true, false));
    }

    /** Like {@link #open(String, int)}, on an endpoint that any number of clients may share, with its thread and its options. */
    public static RequestClient open(BlockingEndpoint endpoint, String host, int port) {
        return new RequestClient(endpoint, new ClientCalls(endpoint, host, port), false, false);
    }

    /**
     * Returns a view of this client for requests that may safely be handled twice. When a connection fails, the view
     * repeats them on the next one until their timeouts, each with the same {@link ReceivedMessage#id id}. Closing the
     * view closes this client.
     */
    public RequestClient idempotent() {
        return new RequestClient(endpoint, calls, ownsEndpoint, true);
    }

    public ReceivedMessage request(byte[] bytes, Duration timeout) throws InterruptedException {
        return await(newCall(new Draft().add(bytes), timeout));
    }

    public ReceivedMessage request(Draft draft, Duration timeout) throws InterruptedException {
        return await(newCall(draft.shareable(), timeout));
    }

    public CompletableFuture<ReceivedMessage> requestAsync(byte[] bytes, Duration timeout) {
        return requestAsync(new Draft().add(bytes), timeout);
    }

    /** Blocks only while {@link EndpointOptions#queueDepth} requests wait for a connection, or for room on it. */
    public CompletableFuture<ReceivedMessage> requestAsync(Draft draft, Duration timeout) {
        Objects.requireNonNull(timeout);
        Draft own = draft.retained(contextState);
        ClientCalls.Call call = newCall(own, timeout);
        Promise<ReceivedMessage> reply;
        try {
            reply = begin(call);
        } catch (RuntimeException mistake) {
            own.closeLeases();
            throw mistake;
        }
        if (own.size() > Endpoint.EAGER_BYTES) reply.whenDone(own::closeLeases);
        return calls.counters.future(BlockingSendQueue.awaitRoom(call.room, reply), call.startedAt);
    }

    private ClientCalls.Call newCall(Draft own, Duration timeout) {
        long now = contextState.platform.nanoTime();
        return new ClientCalls.Call(ids.toRequest(own, timeout, now), timeout, now, isIdempotent);
    }

    private Promise<ReceivedMessage> begin(ClientCalls.Call call) {
        return endpoint.driver.begin(reply -> calls.begin(call, reply));
    }

    private ReceivedMessage await(ClientCalls.Call call) throws InterruptedException {
        return calls.counters.await(begin(call), call.startedAt);
    }

    /** Returns the present connection, which tells the path and the server's identity, or empty if there is none. */
    public Optional<BlockingPeer> peer() {
        return endpoint.driver.locked(() -> Optional.ofNullable(calls.connector.peer()));
    }

    /** Counts this client's requests. A request that is sent again counts once. */
    public Counters counters() {
        return RequestCounters.COUNTERS.of(calls.counters);
    }

    /** Closes the connection as {@link BlockingPeer#close} does. It does not wait for replies: outstanding requests fail. */
    @Override
    public void close() {
        try {
            endpoint.driver.call(calls::close).forEach(BlockingPeer::close);
        } finally {
            if (ownsEndpoint) endpoint.close();
        }
    }

    @Override
    public String toString() {
        return "the client of " + calls.connector;
    }
}

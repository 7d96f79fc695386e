package io.verbena.messaging;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.OrderedCompleter;
import io.verbena.internal.runtime.Promise;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;

/**
 * One connection of a {@link BlockingEndpoint}. Thread-safe.
 *
 * <p>A failure is an {@link RdmaException}, thrown or in the future. After a timeout, an interrupt or a cancellation
 * the message may still arrive, but only as it was sent. An {@code Async} method blocks only while the peer's queue is
 * full. Leave the bytes of a message of more than {@link Endpoint#EAGER_BYTES} unchanged until its call or its future has
 * ended, in whichever way. From then on they are yours again.
 */
public final class BlockingPeer implements AutoCloseable {
    final PendingCalls outstanding;

    private final BlockingDriver driver;
    private final ContextState contextState;
    private final Peer peer;
    private final Set<Promise<BlockingPeer>> awaitingConnection = new LinkedHashSet<>();
    private final Set<Promise<BlockingPeer>> awaitingEnd = new LinkedHashSet<>();
    private final AtomicLong requestCount = new AtomicLong();
    private final OrderedCompleter resultOrder = new OrderedCompleter();
    private final long requestSerial;
    private boolean isOver;

    BlockingPeer(BlockingDriver driver, ContextState contextState, Peer peer) {
        this.driver = driver;
        this.contextState = contextState;
        this.peer = peer;
        this.outstanding = new PendingCalls(peer);
        this.requestSerial = contextState.platform.random().nextLong();
    }

    /** That of the other endpoint. */
    public UUID identity() {
        return peer.identity();
    }

    public ConnectionState state() {
        return peer.state();
    }

    /** Why it is {@link ConnectionState#FAILED}. */
    public Optional<RdmaException> failure() {
        return peer.failure();
    }

    public ChosenPath path() {
        return peer.path().orElseThrow();
    }

    public Counters counters() {
        return peer.counters();
    }

    public void send(byte[] bytes, Duration timeout) throws InterruptedException {
        send(new Draft().add(bytes), timeout);
    }

    /** Returns when the peer's endpoint has the message: in its handler, or in its inbox if it is a blocking one. */
    public void send(Draft draft, Duration timeout) throws InterruptedException {
        Draft shared = draft.shareable();
        driver.<Long>begin(result -> outstanding.send(shared, timeout, takenFor(result), result))
                .await();
    }

    public CompletableFuture<Long> sendAsync(byte[] bytes, Duration timeout) {
        return sendAsync(new Draft().add(bytes), timeout);
    }

    /** The future gives the send's handle. One peer's futures complete one after another, in the order of the sends. */
    public CompletableFuture<Long> sendAsync(Draft draft, Duration timeout) {
        Draft shared = draft.shareable();
        return this.<Long>onceTaken((taken, result) -> outstanding.send(shared, timeout, taken, result))
                .future(resultOrder);
    }

    public ReceivedMessage request(byte[] bytes, Duration timeout) throws InterruptedException {
        return request(new Draft().add(bytes), timeout);
    }

    /** Sends a request, and returns its reply. A reply that comes too late is dropped. */
    public ReceivedMessage request(Draft draft, Duration timeout) throws InterruptedException {
        Draft shared = asRequest(draft);
        return driver.<ReceivedMessage>begin(
                        reply -> outstanding.request(shared, null, timeout, takenFor(reply), reply))
                .await();
    }

    public CompletableFuture<ReceivedMessage> requestAsync(byte[] bytes, Duration timeout) {
        return requestAsync(new Draft().add(bytes), timeout);
    }

    public CompletableFuture<ReceivedMessage> requestAsync(Draft draft, Duration timeout) {
        Draft shared = asRequest(draft);
        return this.<ReceivedMessage>onceTaken(
                        (taken, reply) -> outstanding.request(shared, null, timeout, taken, reply))
                .future();
    }

    /**
     * Has the reply land at the start of {@code buffer}, so that it neither waits for the pool's share for arrivals nor
     * takes from it. A reply that is larger than the buffer comes like any other, and leaves the buffer as it is.
     *
     * <p>The lease stays the caller's, and may be closed at once. Nothing writes to it once the future has ended. After
     * a failure it may hold a part of the reply.
     *
     * @throws IllegalArgumentException if the buffer is read-only or of another context
     */
    public CompletableFuture<ReceivedMessage> requestAsync(Draft draft, Lease buffer, Duration timeout) {
        if (InternalAccess.block(buffer, contextState).segment().isReadOnly())
            throw new IllegalArgumentException("A reply cannot land in read-only memory. Give a writable lease.");
        Draft shared = asRequest(draft);
        return this.<ReceivedMessage>onceTaken(
                        (taken, reply) -> outstanding.request(shared, buffer, timeout, taken, reply))
                .future();
    }

    private Draft asRequest(Draft draft) {
        boolean hasId = (draft.flags & MessagingProtocol.HAS_ID) != 0;
        return draft.shareable()
                .request(
                        hasId
                                ? new UUID(draft.idHigh, draft.idLow)
                                : new UUID(requestSerial, requestCount.incrementAndGet()));
    }

    /** A promise that ends no later than {@code outcome}. */
    private Promise<Long> takenFor(Promise<?> outcome) {
        Promise<Long> taken = driver.newPromise();
        outcome.whenDone(() -> taken.succeed(Peer.BACK_PRESSURED));
        return taken;
    }

    private <T> Promise<T> onceTaken(BiConsumer<Promise<Long>, Promise<T>> operation) {
        List<Promise<Long>> taken = new ArrayList<>(1);
        Promise<T> outcome = driver.begin(promise -> {
            taken.add(takenFor(promise));
            operation.accept(taken.getFirst(), promise);
        });
        try {
            if (!taken.getFirst().isDone()) taken.getFirst().await();
        } catch (InterruptedException _) {
            outcome.abandon();
            Thread.currentThread().interrupt();
        } catch (RdmaException _) {
            // The endpoint has closed, which the future reports.
        }
        return outcome;
    }

    /** Completes when the connection has ended in any way, and every send has its result. */
    public CompletableFuture<BlockingPeer> ended() {
        return driver.locked(() -> isOver || driver.hasEnded()
                ? CompletableFuture.completedFuture(this)
                : awaitEnd().future());
    }

    private Promise<BlockingPeer> awaitEnd() {
        return driver.begin(promise -> enlist(promise, awaitingEnd));
    }

    private static void enlist(Promise<BlockingPeer> promise, Set<Promise<BlockingPeer>> waiters) {
        waiters.add(promise);
        promise.whenDone(() -> waiters.remove(promise));
    }

    void keepWhenConnected(Promise<BlockingPeer> promise) {
        if (peer.path().isPresent()) promise.succeed(this);
        else enlist(promise, awaitingConnection);
    }

    void onConnected() {
        List.copyOf(awaitingConnection).forEach(promise -> promise.succeed(this));
    }

    void onDisconnected() {
        isOver = true;
        outstanding.onDisconnected();
        RdmaException cause = peer.failure()
                .orElseGet(() -> new RdmaException(RdmaException.Kind.DISCONNECTED, "This endpoint is closed."));
        List.copyOf(awaitingConnection).forEach(promise -> promise.fail(cause));
        List.copyOf(awaitingEnd).forEach(promise -> promise.succeed(this));
    }

    /** Closes at once. Sends that have no result fail, and the peer finds the connection dead. */
    public void abort() {
        driver.run(peer::abort);
    }

    /** Closes gracefully, as {@link Peer#close} says, and waits for the end. An interrupt aborts. */
    @Override
    public void close() {
        Optional<Promise<BlockingPeer>> end = driver.locked(() -> {
            peer.close();
            return isOver || driver.hasEnded() ? Optional.empty() : Optional.of(awaitEnd());
        });
        try {
            if (end.isPresent()) end.get().await();
        } catch (InterruptedException _) {
            abort();
            Thread.currentThread().interrupt();
        } catch (RdmaException _) {
            // The endpoint has closed meanwhile, and this peer with it.
        }
    }

    @Override
    public String toString() {
        return peer.toString();
    }
}

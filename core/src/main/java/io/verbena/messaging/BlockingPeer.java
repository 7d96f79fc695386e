package io.verbena.messaging;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ConnectionWaiters;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.OrderedCompleter;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.Promise;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One connection of a {@link BlockingEndpoint}. Thread-safe.
 *
 * <p>A failure is an {@link RdmaException}, thrown or in the future. After a timeout, an interrupt or a cancellation
 * the message may still arrive, but only as it was sent. An {@code Async} method blocks only while the peer's queue is
 * full. Leave the bytes of a message of more than {@link Endpoint#EAGER_BYTES} unchanged until its call or its future
 * has ended, in whichever way. From then on they are yours again.
 */
public final class BlockingPeer implements AutoCloseable {
    final BlockingCalls calls;
    final ReplyBacklog replyBacklog;
    final NativeCopier nativeCopier = new NativeCopier();

    private final BlockingDriver driver;
    private final ContextState contextState;
    private final Peer peer;
    private final ConnectionWaiters<BlockingPeer> waiters;

    private final OrderedCompleter resultOrder = new OrderedCompleter();
    private final RequestIds requestIds;

    BlockingPeer(BlockingEndpoint endpoint, Peer peer) {
        this.driver = endpoint.driver;
        this.contextState = endpoint.endpoint.shared.contextState;
        this.peer = peer;
        this.calls = new BlockingCalls(endpoint, peer);
        this.replyBacklog = new ReplyBacklog(peer, calls, endpoint.inbox);
        this.waiters = new ConnectionWaiters<>(driver, this);
        this.requestIds = endpoint.requestIds;
    }

    /** Returns the remote endpoint's identity. */
    public UUID identity() {
        return peer.identity();
    }

    /** See {@link Peer#remoteHost}. */
    public Optional<InetAddress> remoteHost() {
        return peer.remoteHost();
    }

    public ConnectionState state() {
        return peer.state();
    }

    /** Returns why the connection is {@link ConnectionState#FAILED}. */
    public Optional<RdmaException> failure() {
        return peer.failure();
    }

    public ChosenPath path() {
        return peer.path().orElseThrow();
    }

    /** Counts this connection's messages, and the requests that were made through this object. */
    public Counters counters() {
        return Counters.builder()
                .addAll(peer.counters())
                .addAll(RequestCounters.COUNTERS.of(calls.counters))
                .build();
    }

    public void send(byte[] bytes, Duration timeout) throws InterruptedException {
        sendOwn(new Draft().add(bytes), timeout);
    }

    /** Returns when the peer's endpoint has the message: in its handler, or in its inbox if it is a blocking one. */
    public void send(Draft draft, Duration timeout) throws InterruptedException {
        sendOwn(draft.shareable(), timeout);
    }

    /** Sends a draft that no user has, and that any thread may read. */
    void sendOwn(Draft draft, Duration timeout) throws InterruptedException {
        beginSend(new BlockingSendQueue.Send(draft, timeout)).await();
    }

    public CompletableFuture<Long> sendAsync(byte[] bytes, Duration timeout) {
        return sendAsync(new Draft().add(bytes), timeout);
    }

    /** The future gives the send's handle. One peer's futures complete one after another, in the order of the sends. */
    public CompletableFuture<Long> sendAsync(Draft draft, Duration timeout) {
        var send = new BlockingSendQueue.Send(draft.shareable(), timeout);
        Promise<Long> result = beginSend(send);
        return BlockingSendQueue.awaitRoom(send.room, result).future(resultOrder);
    }

    private Promise<Long> beginSend(BlockingSendQueue.Send send) {
        return driver.begin(result -> calls.send(send, result));
    }

    public ReceivedMessage request(byte[] bytes, Duration timeout) throws InterruptedException {
        return requestOwn(new Draft().add(bytes), null, timeout);
    }

    /**
     * Sends a request, and returns its reply. The server sees the timeout, and hears if the request is given up. A reply
     * that comes too late is dropped.
     *
     * @throws RdmaException of kind {@code SERVER_ERROR} if the server answers with an error
     */
    public ReceivedMessage request(Draft draft, Duration timeout) throws InterruptedException {
        return requestOwn(draft.shareable(), null, timeout);
    }

    /** Like {@link #requestAsync(Draft, Lease, Duration)}, but waits for the reply. */
    public ReceivedMessage request(Draft draft, Lease buffer, Duration timeout) throws InterruptedException {
        ReceivedMessage.checkWritable(buffer, contextState);
        return requestOwn(draft.shareable(), buffer, timeout);
    }

    public CompletableFuture<ReceivedMessage> requestAsync(byte[] bytes, Duration timeout) {
        return requestAsync(new Draft().add(bytes), timeout);
    }

    public CompletableFuture<ReceivedMessage> requestAsync(Draft draft, Duration timeout) {
        return requestOwnAsync(draft.shareable(), null, timeout);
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
        ReceivedMessage.checkWritable(buffer, contextState);
        return requestOwnAsync(draft.shareable(), buffer, timeout);
    }

    /** Takes over a draft that no user has. */
    private ReceivedMessage requestOwn(Draft draft, @Nullable Lease buffer, Duration timeout)
            throws InterruptedException {
        long now = contextState.platform.nanoTime();
        var send = new BlockingSendQueue.Send(requestIds.toRequest(draft, timeout, now), timeout);
        return calls.counters.await(beginRequest(send, buffer), now);
    }

    private CompletableFuture<ReceivedMessage> requestOwnAsync(Draft draft, @Nullable Lease buffer, Duration timeout) {
        long now = contextState.platform.nanoTime();
        var send = new BlockingSendQueue.Send(requestIds.toRequest(draft, timeout, now), timeout);
        Promise<ReceivedMessage> reply = beginRequest(send, buffer);
        return calls.counters.future(BlockingSendQueue.awaitRoom(send.room, reply), now);
    }

    private Promise<ReceivedMessage> beginRequest(BlockingSendQueue.Send send, @Nullable Lease buffer) {
        return driver.begin(reply -> calls.request(send, buffer, reply));
    }

    /** See {@link ReplyBacklog#admit}. */
    boolean admit(ReceivedMessage request) {
        return !replyBacklog.needsAdmission || driver.call(() -> replyBacklog.admit(request));
    }

    /** Hands a {@link RequestServer}'s reply to the {@link ReplyBacklog}, which closes the request. */
    void answer(ReceivedMessage request, Draft reply, Duration timeout, long now) {
        var send = new BlockingSendQueue.Send(reply, timeout);
        driver.runAsCall(now, () -> {
            replyBacklog.send(send, request);
            // The next poll may be as far off as the end of this thread's next handler.
            peer.flush();
        });
        if (reply.size() > Endpoint.EAGER_BYTES) driver.wake();
    }

    /** Completes when the connection has ended in any way, and every send has its result. */
    public CompletableFuture<BlockingPeer> ended() {
        return waiters.ended().future();
    }

    void succeedWhenConnected(Promise<BlockingPeer> promise) {
        if (peer.path().isPresent()) promise.succeed(this);
        else waiters.awaitConnect(promise);
    }

    void onConnected() {
        waiters.onConnected();
    }

    void onDisconnected() {
        calls.onDisconnected();
        calls.inbound.onDisconnected();
        replyBacklog.onDisconnected();
        waiters.onDisconnected(peer.failure().orElseGet(PollGuard::closed));
    }

    /** Closes at once. Sends that have no result fail, and the peer finds the connection dead. */
    public void abort() {
        driver.run(peer::abort);
    }

    /** Closes gracefully, as {@link Peer#close} says, and waits for the end. An interrupt aborts. */
    @Override
    public void close() {
        waiters.closeAndAwait(peer::close, peer::abort);
    }

    @Override
    public String toString() {
        return peer.toString();
    }
}

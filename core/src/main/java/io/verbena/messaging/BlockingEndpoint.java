package io.verbena.messaging;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.BlockingLifecycle;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.OrderedCompleter;
import io.verbena.internal.runtime.Promise;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Client and server at once, for reliable messages of any size, with blocking calls and futures. Thread-safe, for
 * virtual threads too. It has one thread of its own, which sleeps while there is nothing to do.
 */
public final class BlockingEndpoint implements AutoCloseable {
    private static final CounterSchema<BlockingEndpoint> COUNTERS = RequestCounters.COUNTERS
            .<BlockingEndpoint>within(it -> it.requests)
            .level("inbox.depth", "Messages that have arrived and wait to be received", it -> it.inbox.size());

    final Endpoint endpoint;
    final BlockingDriver driver;
    final RequestIds requestIds;
    final ReceivedMessageQueue inbox;

    private final RequestCounters requests;
    private final CounterTotals<BlockingEndpoint> totals;

    private final BlockingLifecycle lifecycle;
    private final OrderedCompleter receiveOrder = new OrderedCompleter();

    private volatile @Nullable Consumer<BlockingPeer> connectListener;

    private BlockingEndpoint(Context context, EndpointOptions options, boolean ownsContext) {
        ContextState contextState = InternalAccess.contextState(context);
        BlockingLifecycle.checkHasThreads(contextState);
        this.requestIds = new RequestIds(contextState.platform);
        this.requests = new RequestCounters(contextState, null);
        this.totals = contextState.counterRegistry.totalsOf("messaging", COUNTERS);
        this.endpoint = new Endpoint(context, options, new Events(), true);
        this.inbox = new ReceivedMessageQueue(endpoint.shared);
        endpoint.shared.isAwaitedReply = reply -> wrap(reply.sender()).calls.awaits(reply);
        endpoint.shared.waitingBuffer = inbox::waitingBuffer;
        this.lifecycle = new BlockingLifecycle(endpoint.pollGuard, "messaging", ownsContext);
        this.driver = lifecycle.driver;
        driver.setDispatcher(inbox);
        totals.add(this);
        lifecycle.start(() -> {}, this::onReleased);
    }

    /** Opens an endpoint on a context of its own, with the options that the environment gives. */
    public static BlockingEndpoint open() {
        Context context = Context.open();
        return BlockingLifecycle.onOwnContext(
                context::close, () -> new BlockingEndpoint(context, EndpointOptions.defaults(), true));
    }

    public static BlockingEndpoint open(Context context) {
        return open(context, EndpointOptions.defaults());
    }

    /** Throws {@link RdmaException} if the named device cannot be used, or under {@code auto} if no device can. */
    public static BlockingEndpoint open(Context context, EndpointOptions options) {
        return new BlockingEndpoint(context, options, false);
    }

    public Context context() {
        return endpoint.context();
    }

    public EndpointOptions options() {
        return endpoint.options();
    }

    /** Whoever has this address and the context's secret can connect, even without {@link #listen}. */
    public EndpointAddress address() {
        return endpoint.address();
    }

    /** Accepts connections on a TCP port of all of this host's addresses. Port 0 takes a free port. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns the bound address. Throws {@link RdmaException} if the port cannot be bound. */
    public InetSocketAddress listen(InetSocketAddress local) {
        return driver.call(() -> endpoint.listen(local));
    }

    /** See {@link Endpoint#closeListener}. */
    public boolean closeListener(InetSocketAddress bound) {
        return driver.call(() -> !driver.hasEnded() && endpoint.closeListener(bound));
    }

    /**
     * Returns the shared connection to that endpoint, which is the same for every caller, once it has connected. Throws
     * {@link RdmaException} if that fails.
     */
    public BlockingPeer connect(EndpointAddress address) throws InterruptedException {
        return dial(address, false).await();
    }

    /** Connects to an endpoint that {@link #listen}s. The handshake runs over TCP. */
    public BlockingPeer connect(String host, int port) throws InterruptedException {
        return dial(resolve(host, port), false).await();
    }

    public CompletableFuture<BlockingPeer> connectAsync(EndpointAddress address) {
        return dial(address, false).future();
    }

    /** Only looking up the host name may block. */
    public CompletableFuture<BlockingPeer> connectAsync(String host, int port) {
        return Promise.futureOf(() -> dial(resolve(host, port), false));
    }

    /** Returns a new connection, which is the caller's to close. See {@link Endpoint#openConnection(EndpointAddress)}. */
    public BlockingPeer openConnection(EndpointAddress address) throws InterruptedException {
        return dial(address, true).await();
    }

    /** Returns a new connection, which is the caller's to close. See {@link Endpoint#openConnection(String, int)}. */
    public BlockingPeer openConnection(String host, int port) throws InterruptedException {
        return dial(resolve(host, port), true).await();
    }

    private TcpTarget resolve(String host, int port) {
        return TcpTarget.resolve(endpoint.shared.contextState.platform, host, port);
    }

    private Promise<BlockingPeer> dial(EndpointAddress address, boolean isIndependent) {
        return driver.begin(promise -> succeedWhenConnected(endpoint.connect(address, isIndependent), promise));
    }

    Promise<BlockingPeer> dial(TcpTarget target, boolean isIndependent) {
        return driver.begin(promise -> endpoint.connect(target, isIndependent)
                .whenIdentified(peer -> succeedWhenConnected(peer, promise), promise::fail));
    }

    /** Nobody else would ever close an independent connection whose caller has given up. */
    private void succeedWhenConnected(Peer peer, Promise<BlockingPeer> promise) {
        wrap(peer).succeedWhenConnected(promise);
        promise.whenDone(() -> {
            if (promise.isAbandoned() && peer.session.id.isIndependent()) peer.close();
        });
    }

    RequestCounters newRequestCounters() {
        return new RequestCounters(endpoint.shared.contextState, requests);
    }

    private BlockingPeer wrap(Peer peer) {
        if (peer.attachment() instanceof BlockingPeer known) return known;
        var wrapper = new BlockingPeer(this, peer);
        peer.attach(wrapper);
        return wrapper;
    }

    /** Returns the peers that have connected and have not ended. */
    public List<BlockingPeer> peers() {
        return driver.locked(() -> endpoint.peers().stream()
                .filter(peer -> peer.path().isPresent())
                .map(this::wrap)
                .toList());
    }

    /**
     * Calls the listener, on a new virtual thread, for each peer that connects from now on, whichever end called.
     * {@link BlockingPeer#ended} reports the disconnection.
     */
    public void onConnected(Consumer<BlockingPeer> listener) {
        connectListener = listener;
    }

    /**
     * Returns the next message of any peer, replies aside, or empty if none comes in time. After a close it still
     * returns every message that its sender was told had arrived.
     *
     * @throws RdmaException when no such message is left: of kind {@code DISCONNECTED}, or {@code FAILED} if the
     *     endpoint broke
     */
    public Optional<ReceivedMessage> receive(Duration timeout) throws InterruptedException {
        return beginReceive(null, false, timeout).await();
    }

    /**
     * Like {@link #receive(Duration)}, but puts the message at the start of {@code buffer}. A large message that comes
     * from a lease on {@code shm} while this call waits is copied straight there. A message that is larger than the
     * buffer comes like any other.
     *
     * <p>The lease stays the caller's. Its old contents may be lost even if no message comes. The message refers to the
     * buffer, so read it before you use the buffer again.
     *
     * @throws IllegalArgumentException if the buffer is read-only or of another context
     */
    public Optional<ReceivedMessage> receive(Lease buffer, Duration timeout) throws InterruptedException {
        ReceivedMessage.checkWritable(buffer, endpoint.shared.contextState);
        try (Lease own = buffer.slice(0, buffer.size())) {
            Optional<ReceivedMessage> received =
                    beginReceive(own, false, timeout).await();
            try {
                if (received.isPresent() && received.get().size() <= own.size())
                    received.get().moveTo(own);
            } catch (OutOfMemoryError failure) {
                received.get().close();
                throw failure;
            }
            return received;
        }
    }

    /**
     * Cancelling the future loses no message: if one has come, {@code cancel} returns false and the future has it. The
     * futures complete one after another, in the order of the calls, so chain slow work with an {@code Async} method.
     */
    public CompletableFuture<Optional<ReceivedMessage>> receiveAsync(Duration timeout) {
        return beginReceive(null, true, timeout).future(receiveOrder);
    }

    Optional<ReceivedMessage> receiveAsWorker(Duration timeout) throws InterruptedException {
        return beginReceive(null, false, timeout).awaitAsWorker();
    }

    private Promise<Optional<ReceivedMessage>> beginReceive(
            @Nullable Lease buffer, boolean isFuture, Duration timeout) {
        return driver.locked(() -> inbox.take(driver, buffer, isFuture, timeout));
    }

    /** Counts peers, handshakes, requests and the inbox. Each {@link BlockingPeer} counts its own messages. */
    public Counters counters() {
        return Counters.builder()
                .addAll(endpoint.counters())
                .addAll(COUNTERS.of(this))
                .build();
    }

    /**
     * Shuts a server down without losing work, also from a shutdown hook. It stops listening and refuses new messages,
     * whose senders get {@code REFUSED}. It waits while other threads {@link #receive} the rest, until each received
     * message has been closed or answered, and then it {@link #close}s.
     *
     * @return false if some message was still unfinished after {@code timeout}, or on an interrupt
     */
    public boolean shutdown(Duration timeout) {
        stopAccepting();
        inbox.awaitFinished(timeout);
        close();
        return inbox.isFinished();
    }

    void stopAccepting() {
        driver.run(() -> {
            if (!driver.hasEnded()) endpoint.stopAccepting();
        });
    }

    /**
     * Closes each peer gracefully, as {@link Endpoint#close} does, and then ends every call that still waits. Messages
     * that have arrived can still be {@link #receive}d, but not answered. A server wants {@link #shutdown}.
     */
    @Override
    public void close() {
        lifecycle.close();
    }

    /** Closes at once, as {@link Endpoint#abort} does. Messages that have arrived can still be {@link #receive}d. */
    public void abort() {
        lifecycle.abort();
    }

    private void onReleased() {
        requests.whenIdle(() -> totals.remove(this));
        inbox.close();
        if (inbox.size() == 0) return;
        System.getLogger(BlockingEndpoint.class.getName())
                .log(
                        Level.WARNING,
                        "{0} has closed with {1} messages that nobody has received. Call receive for them, or use shutdown.",
                        this,
                        inbox.size());
    }

    @Override
    public String toString() {
        return endpoint.toString();
    }

    private final class Events implements EndpointHandler {
        @Override
        public void onMessage(Message message) {
            BlockingPeer sender = wrap(message.sender());
            if (message.isReply()) sender.calls.onReply(message, sender);
            else inbox.add(sender, message);
        }

        @Override
        public @Nullable Lease bufferFor(Message announced) {
            return announced.isReply() ? wrap(announced.sender()).calls.bufferFor(announced) : null;
        }

        @Override
        public void onSent(Peer peer, long handle) {
            wrap(peer).calls.onResult(handle, null);
        }

        @Override
        public void onSendFailed(Peer peer, long handle, RdmaException failure) {
            wrap(peer).calls.onResult(handle, failure);
        }

        @Override
        public void onWritable(Peer peer) {
            wrap(peer).calls.retryWaiting();
        }

        @Override
        public void onRequestCancelled(Peer peer, UUID id) {
            wrap(peer).calls.inbound.onCancelled(id);
        }

        @Override
        public void onConnected(Peer peer) {
            inbox.onConnected(peer);
            BlockingPeer arrived = wrap(peer);
            arrived.onConnected();
            Consumer<BlockingPeer> listener = connectListener;
            if (listener != null) Thread.startVirtualThread(() -> listener.accept(arrived));
        }

        @Override
        public void onDisconnected(Peer peer) {
            inbox.onDisconnected(peer);
            wrap(peer).onDisconnected();
        }
    }
}

package io.verbena.messaging;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.BlockingLifecycle;
import io.verbena.internal.connection.HandshakeDialer;
import io.verbena.internal.runtime.BlockingDriver;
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
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Client and server at once, for reliable messages of any size, with blocking calls and futures. Thread-safe, for
 * virtual threads too. It has one thread of its own, which sleeps while there is nothing to do.
 */
public final class BlockingEndpoint implements AutoCloseable {
    final Endpoint endpoint;

    private final BlockingDriver driver;
    private final ReceivedMessageQueue mailbox;

    private final BlockingLifecycle lifecycle;
    private final OrderedCompleter receiveOrder = new OrderedCompleter();

    private volatile @Nullable Consumer<BlockingPeer> onArrival;

    private BlockingEndpoint(Context context, EndpointOptions options, boolean ownsContext) {
        ContextState contextState = InternalAccess.contextState(context);
        BlockingDriver.checkPossible(contextState.platform);

        this.endpoint = new Endpoint(context, options, new Events(), true);
        this.mailbox = new ReceivedMessageQueue(endpoint.shared);
        endpoint.shared.isAwaitedReply =
                reply -> wrapped(reply.sender()).outstanding.awaits(reply);
        this.driver = new BlockingDriver(
                contextState.platform, endpoint.shared.loop, endpoint::poll, endpoint::join, "messaging");

        this.lifecycle = new BlockingLifecycle(context, ownsContext, driver, endpoint.pollGuard::drain, this::release);
    }

    /** Opens an endpoint on a context of its own, with the options that the environment gives. */
    public static BlockingEndpoint open() {
        return BlockingLifecycle.onOwnContext(
                context -> new BlockingEndpoint(context, EndpointOptions.defaults(), true));
    }

    public static BlockingEndpoint open(Context context) {
        return open(context, EndpointOptions.defaults());
    }

    /** Throws {@link RdmaException} if a named device cannot serve it, or under {@code auto} none can. */
    public static BlockingEndpoint open(Context context, EndpointOptions options) {
        return new BlockingEndpoint(context, options, false);
    }

    public Context context() {
        return endpoint.context();
    }

    public EndpointOptions options() {
        return endpoint.options();
    }

    /** Whoever has it, and the context's secret, can connect. No {@link #listen} is needed for that. */
    public EndpointAddress address() {
        return endpoint.address();
    }

    /** Hands out the address on a TCP port of all of this host's addresses. Port 0 takes a free one. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns where it listens. Throws {@link RdmaException} if it cannot. */
    public InetSocketAddress listen(InetSocketAddress local) {
        return driver.call(() -> endpoint.listen(local));
    }

    /** Returns the known peer, or a new one once it has connected. Throws {@link RdmaException} if that fails. */
    public BlockingPeer connect(EndpointAddress address) throws InterruptedException {
        return dial(address).await();
    }

    /** Fetches the address from an endpoint that {@link #listen}s, and connects. */
    public BlockingPeer connect(String host, int port) throws InterruptedException {
        return dial(host, port).await();
    }

    public CompletableFuture<BlockingPeer> connectAsync(EndpointAddress address) {
        return dial(address).future();
    }

    /** Only looking up the name may block. */
    public CompletableFuture<BlockingPeer> connectAsync(String host, int port) {
        try {
            return dial(host, port).future();
        } catch (RdmaException unknownHost) {
            return CompletableFuture.failedFuture(unknownHost);
        }
    }

    private Promise<BlockingPeer> dial(EndpointAddress address) {
        return driver.begin(promise -> {
            try {
                wrapped(endpoint.connect(address)).keepWhenConnected(promise);
            } catch (RdmaException failure) {
                promise.fail(failure);
            }
        });
    }

    private Promise<BlockingPeer> dial(String host, int port) {
        HandshakeDialer.Target target =
                HandshakeDialer.Target.resolve(endpoint.shared.contextState.platform, host, port);
        return driver.begin(promise ->
                endpoint.connect(target).whenFetched(peer -> wrapped(peer).keepWhenConnected(promise), promise::fail));
    }

    private BlockingPeer wrapped(Peer peer) {
        if (peer.attachment() instanceof BlockingPeer known) return known;
        var wrapper = new BlockingPeer(driver, endpoint.shared.contextState, peer);
        peer.attach(wrapper);
        return wrapper;
    }

    /** Those that have connected, and have not ended. */
    public List<BlockingPeer> peers() {
        return driver.locked(() -> endpoint.peers().stream()
                .filter(peer -> peer.path().isPresent())
                .map(this::wrapped)
                .toList());
    }

    /**
     * Has the listener hear of each peer that connects from now on, whichever end began it, on a virtual thread of its
     * own. {@link BlockingPeer#ended} tells of the end.
     */
    public void onConnected(Consumer<BlockingPeer> listener) {
        onArrival = listener;
    }

    /**
     * The next message of any peer, replies aside. Empty if none comes in time. Once the endpoint has closed, this still
     * yields every message that its sender was told had arrived.
     *
     * @throws RdmaException when no such message is left: of kind {@code DISCONNECTED}, or {@code FAILED} if the endpoint
     *     broke
     */
    public Optional<ReceivedMessage> receive(Duration timeout) throws InterruptedException {
        Promise<Optional<ReceivedMessage>> receiver = take(timeout);
        return receiver == null ? takeAfterClose() : receiver.await();
    }

    /**
     * Cancelling the future loses no message: if one has come, {@code cancel} returns false and the future has it. The futures
     * complete one after another, in the order of the calls, so chain slow work with an {@code Async} method.
     */
    public CompletableFuture<Optional<ReceivedMessage>> receiveAsync(Duration timeout) {
        Promise<Optional<ReceivedMessage>> receiver = take(timeout);
        try {
            return receiver == null
                    ? CompletableFuture.completedFuture(takeAfterClose())
                    : receiver.future(receiveOrder);
        } catch (RdmaException closed) {
            return CompletableFuture.failedFuture(closed);
        }
    }

    /** Returns null if the endpoint has closed. */
    private @Nullable Promise<Optional<ReceivedMessage>> take(Duration timeout) {
        driver.lock();
        try {
            return driver.hasEnded() ? null : driver.begin(receiver -> mailbox.take(receiver, timeout));
        } finally {
            driver.unlock();
        }
    }

    private Optional<ReceivedMessage> takeAfterClose() {
        Optional<ReceivedMessage> message = driver.locked(mailbox::poll);
        if (message.isPresent()) return message;
        RdmaException cause = driver.failure();
        throw cause == null
                ? new RdmaException(RdmaException.Kind.DISCONNECTED, "This endpoint is closed.")
                : new RdmaException(cause.kind(), cause.getMessage(), cause);
    }

    /** What became of peers and handshakes. Each {@link BlockingPeer} counts its own messages. */
    public Counters counters() {
        return endpoint.counters();
    }

    /**
     * Shuts a server down without losing work, also from a shutdown hook. It stops listening and refuses new messages, whose
     * senders get {@code REFUSED}. It waits while other threads {@link #receive} the rest, until each received message has
     * been closed or answered, and then it {@link #close}s.
     *
     * @return false if some message was still unfinished after {@code timeout}, or on an interrupt
     */
    public boolean shutdown(Duration timeout) {
        driver.run(() -> {
            if (!driver.hasEnded()) endpoint.stopAccepting();
        });
        mailbox.awaitFinished(timeout);
        close();
        return mailbox.isFinished();
    }

    /**
     * Closes each peer gracefully, as {@link Endpoint#close} does, and then ends every call that still waits. Messages that
     * have arrived can still be {@link #receive}d, but not answered. A server wants {@link #shutdown}.
     */
    @Override
    public void close() {
        lifecycle.close();
    }

    /** Closes at once, as {@link Endpoint#abort} does. Messages that have arrived can still be {@link #receive}d. */
    public void abort() {
        lifecycle.abort();
    }

    private void release() {
        endpoint.pollGuard.release(driver.failure());
        mailbox.close();
        if (mailbox.size() == 0) return;
        System.getLogger(BlockingEndpoint.class.getName())
                .log(
                        Level.WARNING,
                        "{0} has closed with {1} messages that nobody has received. Call receive for them, or use shutdown.",
                        this,
                        mailbox.size());
    }

    @Override
    public String toString() {
        return endpoint.toString();
    }

    private final class Events implements EndpointHandler {
        @Override
        public void onMessage(Message message) {
            BlockingPeer sender = wrapped(message.sender());
            if (message.isReply()) sender.outstanding.onReply(message, sender);
            else mailbox.add(sender, message);
        }

        @Override
        public @Nullable Lease bufferFor(Message announced) {
            return announced.isReply() ? wrapped(announced.sender()).outstanding.bufferFor(announced) : null;
        }

        @Override
        public void onSent(Peer peer, long handle) {
            wrapped(peer).outstanding.onResult(handle, null);
        }

        @Override
        public void onSendFailed(Peer peer, long handle, RdmaException failure) {
            wrapped(peer).outstanding.onResult(handle, failure);
        }

        @Override
        public void onWritable(Peer peer) {
            wrapped(peer).outstanding.offerWaiting();
        }

        @Override
        public void onConnected(Peer peer) {
            mailbox.onConnected(peer);
            BlockingPeer arrived = wrapped(peer);
            arrived.onConnected();
            Consumer<BlockingPeer> listener = onArrival;
            if (listener != null) Thread.startVirtualThread(() -> listener.accept(arrived));
        }

        @Override
        public void onDisconnected(Peer peer) {
            mailbox.onDisconnected(peer);
            wrapped(peer).onDisconnected();
        }
    }
}

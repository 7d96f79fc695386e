package io.verbena.messaging;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.link.Caller;
import io.verbena.link.Driver;
import io.verbena.link.Insides;
import io.verbena.link.Lifetime;
import io.verbena.link.Promise;
import io.verbena.site.Site;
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
    private final Endpoint endpoint;
    private final Driver driver;
    private final Mailbox mailbox;

    private final Lifetime lifetime;

    private volatile @Nullable Consumer<BlockingPeer> onArrival;

    private BlockingEndpoint(Context context, EndpointOptions options, boolean ownsContext) {
        Site site = Insides.site(context);
        Driver.checkPossible(site.world);

        this.mailbox = new Mailbox(options, site.arrivals.capacity() / 4);
        this.endpoint = new Endpoint(context, options, new Events());
        this.driver = new Driver(site.world, endpoint.hub.loop, endpoint::poll, endpoint::join, "messaging");

        this.lifetime = new Lifetime(context, ownsContext, driver, endpoint::drain, this::release);
    }

    /** Opens an endpoint on a context of its own, with the options that the environment gives. */
    public static BlockingEndpoint open() {
        return Lifetime.onOwnContext(context -> new BlockingEndpoint(context, EndpointOptions.defaults(), true));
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
        Caller.Target target = Caller.Target.resolve(endpoint.hub.site.world, host, port);
        return driver.begin(promise ->
                endpoint.connect(target).whenFetched(peer -> wrapped(peer).keepWhenConnected(promise), promise::fail));
    }

    private BlockingPeer wrapped(Peer peer) {
        if (peer.attachment() instanceof BlockingPeer known) return known;
        var wrapper = new BlockingPeer(driver, endpoint.hub.site, peer);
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
     * The next message of any peer, replies aside. Empty if none comes in time.
     *
     * @throws RdmaException of kind {@code DISCONNECTED} if the endpoint is closed meanwhile
     */
    public Optional<ReceivedMessage> receive(Duration timeout) throws InterruptedException {
        return take(timeout).await();
    }

    /** Cancelling the future loses no message: if one has come, {@code cancel} returns false and the future has it. */
    public CompletableFuture<Optional<ReceivedMessage>> receiveAsync(Duration timeout) {
        return take(timeout).future();
    }

    private Promise<Optional<ReceivedMessage>> take(Duration timeout) {
        return driver.begin(receiver -> mailbox.take(receiver, timeout));
    }

    /** What became of peers and handshakes. Each {@link BlockingPeer} counts its own messages. */
    public Counters counters() {
        return endpoint.counters();
    }

    /**
     * Closes each peer gracefully, as {@link Endpoint#close} does, and then ends every call that still waits. Messages
     * that nobody has received by then are dropped, with a warning in the log.
     */
    @Override
    public void close() {
        lifetime.close();
    }

    private void release() {
        endpoint.abort();
        int dropped = mailbox.close();
        if (dropped == 0) return;
        System.getLogger(BlockingEndpoint.class.getName())
                .log(Level.WARNING, "{0} closed with {1} messages that nobody had received", this, dropped);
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
            else mailbox.add(new ReceivedMessage(sender, message), message.sender());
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

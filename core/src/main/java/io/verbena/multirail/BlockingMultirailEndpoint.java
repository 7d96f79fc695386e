package io.verbena.multirail;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.BlockingLifecycle;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.runtime.PromiseQueue;
import io.verbena.transport.Context;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A multirail endpoint with blocking calls and futures. Thread-safe, for virtual threads too. It has one thread of its
 * own, which acknowledges and resends, and sleeps while there is nothing to do.
 */
public final class BlockingMultirailEndpoint implements AutoCloseable {
    private final MultirailEndpoint endpoint;
    private final BlockingDriver driver;
    private final BlockingLifecycle lifecycle;

    /** Channels that peers have made and nobody has accepted. Ended ones are dropped, so maxChannels bounds them. */
    private final SequencedSet<BlockingChannel> unaccepted = new LinkedHashSet<>();

    private final PromiseQueue<Optional<BlockingChannel>> acceptors = new PromiseQueue<>();

    private boolean isDraining;

    /** Tells of the first channel that could not deliver its sends while the endpoint was closing. */
    private @Nullable RdmaException firstLoss;

    private BlockingMultirailEndpoint(Context context, MultirailOptions options, boolean ownsContext) {
        BlockingLifecycle.checkHasThreads(InternalAccess.contextState(context));
        this.endpoint = new MultirailEndpoint(context, options, new Events());
        this.lifecycle = new BlockingLifecycle(endpoint.shared.pollGuard, "multirail", ownsContext);
        this.driver = lifecycle.driver;
        lifecycle.start(() -> isDraining = true, this::reportLoss);
    }

    private void reportLoss() {
        RdmaException loss = firstLoss;
        firstLoss = null;
        if (loss != null && !lifecycle.isAborting()) throw loss;
    }

    /** Opens an endpoint on a context of its own, with the options that the environment gives. */
    public static BlockingMultirailEndpoint open() {
        Context context = Context.open();
        return BlockingLifecycle.onOwnContext(
                context::close, () -> new BlockingMultirailEndpoint(context, MultirailOptions.defaults(), true));
    }

    public static BlockingMultirailEndpoint open(Context context) {
        return open(context, MultirailOptions.defaults());
    }

    /** Throws {@link RdmaException} if the named device cannot be used, or under {@code auto} if no device can. */
    public static BlockingMultirailEndpoint open(Context context, MultirailOptions options) {
        return new BlockingMultirailEndpoint(context, options, false);
    }

    public Context context() {
        return endpoint.context();
    }

    public MultirailOptions options() {
        return endpoint.options();
    }

    /** Listens for channels on a TCP port of all of this host's addresses. Port 0 takes a free port. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns the bound address. Throws {@link RdmaException} if the port cannot be bound. */
    public InetSocketAddress listen(InetSocketAddress local) {
        return driver.call(() -> endpoint.listen(local));
    }

    /** Returns the next channel that a peer has made, or empty if none comes in time. */
    public Optional<BlockingChannel> accept(Duration timeout) throws InterruptedException {
        Promise<Optional<BlockingChannel>> accepted = driver.begin(promise -> {
            if (!unaccepted.isEmpty()) promise.succeed(Optional.of(unaccepted.removeFirst()));
            else acceptors.add(promise);
            promise.onTimeout(timeout, () -> promise.succeed(Optional.empty()));
        });
        return accepted.await();
    }

    /** Returns a new channel once a rail works. Throws {@link RdmaException} if none does. */
    public BlockingChannel connect(String host, int port) throws InterruptedException {
        return dial(host, port).await();
    }

    /** Only looking up the host name may block. Cancelling the future aborts a channel that has yet to connect. */
    public CompletableFuture<BlockingChannel> connectAsync(String host, int port) {
        return Promise.futureOf(() -> dial(host, port));
    }

    private Promise<BlockingChannel> dial(String host, int port) {
        TcpTarget target = TcpTarget.resolve(endpoint.shared.contextState.platform, host, port);
        return driver.begin(connected -> wrap(endpoint.connect(target)).succeedWhenConnected(connected));
    }

    private BlockingChannel wrap(Channel channel) {
        if (channel.attachment() instanceof BlockingChannel known) return known;
        var wrapper = new BlockingChannel(driver, channel);
        channel.attach(wrapper);
        return wrapper;
    }

    /** Counts channels and handshakes. Each {@link BlockingChannel} counts its own chunks. */
    public Counters counters() {
        return endpoint.counters();
    }

    /**
     * Stops listening, closes each channel gracefully, and then ends every call that still waits. An interrupt aborts.
     *
     * @throws RdmaException if sends were under way and their peers did not confirm them all. The endpoint is closed
     *     all the same
     */
    @Override
    public void close() {
        lifecycle.close();
    }

    /** Closes at once, and cuts short a close that is under way. What has no result fails, at both ends. */
    public void abort() {
        lifecycle.abort();
    }

    @Override
    public String toString() {
        return endpoint.toString();
    }

    private final class Events implements ChannelHandler {
        @Override
        public void onReceived(Channel channel, long id, long size) {
            wrap(channel).receives.remove().succeed(size);
        }

        @Override
        public void onSent(Channel channel, long size) {
            wrap(channel).sends.remove().succeed(size);
        }

        @Override
        public void onSendFailed(Channel channel, long id, RdmaException failure) {
            wrap(channel).sends.remove().fail(failure);
        }

        @Override
        public void onReceiveFailed(Channel channel, long id, RdmaException failure) {
            wrap(channel).receives.remove().fail(failure);
        }

        @Override
        public void onConnected(Channel channel) {
            BlockingChannel wrapper = wrap(channel);
            wrapper.waiters.onConnected();
            if (!channel.isCaller && !acceptors.succeedFirst(Optional.of(wrapper))) unaccepted.add(wrapper);
        }

        @Override
        public void onDisconnected(Channel channel) {
            BlockingChannel wrapper = wrap(channel);
            unaccepted.remove(wrapper);
            if (isDraining && firstLoss == null) firstLoss = wrapper.loss().orElse(null);
            wrapper.waiters.onDisconnected(channel.failure().orElseGet(() -> channel.closedBy("This end")));
        }
    }
}

package io.verbena.multirail;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.BlockingLifecycle;
import io.verbena.internal.connection.HandshakeDialer;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Promise;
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
    private final SequencedSet<BlockingChannel> arrived = new LinkedHashSet<>();

    private final SequencedSet<Promise<Optional<BlockingChannel>>> acceptors = new LinkedHashSet<>();

    private boolean isDraining;

    /** Tells of the first channel that could not deliver its sends while the endpoint was closing. */
    private @Nullable RdmaException firstLoss;

    private BlockingMultirailEndpoint(Context context, MultirailOptions options, boolean ownsContext) {
        ContextState contextState = InternalAccess.contextState(context);
        BlockingDriver.checkPossible(contextState.platform);
        this.endpoint = new MultirailEndpoint(context, options, new Events());
        this.driver = new BlockingDriver(
                contextState.platform, endpoint.shared.loop, endpoint::poll, endpoint::join, "multirail");
        this.lifecycle = new BlockingLifecycle(context, ownsContext, driver, this::drain, this::release);
    }

    private boolean drain() {
        isDraining = true;
        return endpoint.shared.pollGuard.drain();
    }

    private void release() {
        endpoint.shared.pollGuard.release(driver.failure());
        RdmaException loss = firstLoss;
        firstLoss = null;
        if (loss != null && !lifecycle.isAborting()) throw loss;
    }

    /** Opens an endpoint on a context of its own, with the options that the environment gives. */
    public static BlockingMultirailEndpoint open() {
        return BlockingLifecycle.onOwnContext(
                context -> new BlockingMultirailEndpoint(context, MultirailOptions.defaults(), true));
    }

    public static BlockingMultirailEndpoint open(Context context) {
        return open(context, MultirailOptions.defaults());
    }

    /** Throws {@link RdmaException} if a named device cannot serve it, or under {@code auto} none can. */
    public static BlockingMultirailEndpoint open(Context context, MultirailOptions options) {
        return new BlockingMultirailEndpoint(context, options, false);
    }

    public Context context() {
        return endpoint.context();
    }

    public MultirailOptions options() {
        return endpoint.options();
    }

    /** Takes channels on a TCP port of all of this host's addresses. Port 0 takes a free one. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns where it listens. Throws {@link RdmaException} if it cannot. */
    public InetSocketAddress listen(InetSocketAddress local) {
        return driver.call(() -> endpoint.listen(local));
    }

    /** The next channel that a peer has made. Empty if none comes in time. */
    public Optional<BlockingChannel> accept(Duration timeout) throws InterruptedException {
        return driver.<Optional<BlockingChannel>>begin(acceptor -> {
                    acceptors.add(acceptor);
                    acceptor.whenDone(() -> acceptors.remove(acceptor));
                    handOut();
                    acceptor.after(timeout, () -> acceptor.succeed(Optional.empty()));
                })
                .await();
    }

    private void handOut() {
        while (!acceptors.isEmpty() && !arrived.isEmpty())
            acceptors.getFirst().succeed(Optional.of(arrived.removeFirst()));
    }

    /** Returns a new channel once a rail works. Throws {@link RdmaException} if none does. */
    public BlockingChannel connect(String host, int port) throws InterruptedException {
        return dial(host, port).await();
    }

    /** Only looking up the name may block. Cancelling the future aborts a channel that has yet to connect. */
    public CompletableFuture<BlockingChannel> connectAsync(String host, int port) {
        try {
            return dial(host, port).future();
        } catch (RdmaException refused) {
            return CompletableFuture.failedFuture(refused);
        }
    }

    private Promise<BlockingChannel> dial(String host, int port) {
        HandshakeDialer.Target target =
                HandshakeDialer.Target.resolve(endpoint.shared.contextState.platform, host, port);
        return driver.begin(connected -> wrapped(endpoint.connect(target)).keepWhenConnected(connected));
    }

    private BlockingChannel wrapped(Channel channel) {
        if (channel.attachment() instanceof BlockingChannel known) return known;
        var wrapper = new BlockingChannel(driver, channel);
        channel.attach(wrapper);
        return wrapper;
    }

    /** What became of channels and handshakes. Each {@link BlockingChannel} counts its own chunks. */
    public Counters counters() {
        return endpoint.counters();
    }

    /**
     * Stops listening, closes each channel gracefully, and then ends every call that still waits. An interrupt aborts.
     *
     * @throws RdmaException if sends were under way and their peers did not confirm them all. The endpoint is closed all the same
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
            wrapped(channel).receives.remove().succeed(size);
        }

        @Override
        public void onSent(Channel channel, long size) {
            wrapped(channel).sends.remove().succeed(size);
        }

        @Override
        public void onSendFailed(Channel channel, long id, RdmaException failure) {
            wrapped(channel).sends.remove().fail(failure);
        }

        @Override
        public void onReceiveFailed(Channel channel, long id, RdmaException failure) {
            wrapped(channel).receives.remove().fail(failure);
        }

        @Override
        public void onConnected(Channel channel) {
            wrapped(channel).onConnected();
            if (!channel.isCaller) arrived.add(wrapped(channel));
            handOut();
        }

        @Override
        public void onDisconnected(Channel channel) {
            arrived.remove(wrapped(channel));
            if (isDraining && firstLoss == null)
                firstLoss = wrapped(channel).loss().orElse(null);
            wrapped(channel).onDisconnected();
        }
    }
}

package io.verbena.multirail;

import io.verbena.base.Counters;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.connection.HandshakeDialer;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.transport.Context;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An endpoint for channels over all of its context's devices. Nothing happens but in {@link #poll}, which calls the
 * {@link ChannelHandler}. Acknowledging is part of that, so a peer gives up an endpoint that does not poll for the peer
 * timeout. One thread at a time; {@link BlockingMultirailEndpoint} is the thread-safe one, and polls by itself.
 */
public final class MultirailEndpoint implements AutoCloseable {
    final MultirailState hub;
    private final ChannelBootstrap introductions;
    private final PollGuard shell;

    private boolean isShut;

    MultirailEndpoint(Context context, MultirailOptions options, ChannelHandler handler) {
        this.hub = new MultirailState(context, options, handler);
        this.introductions = new ChannelBootstrap(hub);
        this.shell = new PollGuard(hub.site, hub.loop, this::poll, this::nanosToDeadline);
    }

    public static MultirailEndpoint open(Context context, ChannelHandler handler) {
        return open(context, MultirailOptions.defaults(), handler);
    }

    /** Throws {@link RdmaException} if a named device cannot serve it, or under {@code auto} none can. */
    public static MultirailEndpoint open(Context context, MultirailOptions options, ChannelHandler handler) {
        var endpoint = new MultirailEndpoint(context, options, handler);
        endpoint.shell.closeWithContext(endpoint::close);
        return endpoint;
    }

    public Context context() {
        return hub.context;
    }

    public MultirailOptions options() {
        return hub.options;
    }

    /** Takes channels on a TCP port of all of this host's addresses. Port 0 takes a free one. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns where it listens. Throws {@link RdmaException} if it cannot. */
    public InetSocketAddress listen(InetSocketAddress local) {
        checkNotClosing();
        return introductions.listen(local);
    }

    /**
     * Returns a new channel at once, which takes sends and receives already. Only looking up the name may block.
     *
     * @throws RdmaException for an unknown host, or at {@link MultirailOptions#maxChannels}
     */
    public Channel connect(String host, int port) {
        return connect(HandshakeDialer.Target.resolve(hub.site.world, host, port));
    }

    Channel connect(HandshakeDialer.Target target) {
        checkNotClosing();
        return introductions.connect(target);
    }

    /** Those that have connected or that this end is connecting, and that have not ended. */
    public List<Channel> channels() {
        return hub.channels.stream()
                .filter(channel -> !channel.state().hasEnded()
                        && (channel.isCaller || channel.path().isPresent()))
                .toList();
    }

    /**
     * Does what can be done without waiting, and returns how much that was. It allocates nothing for chunks. If the
     * endpoint's own code throws, as when memory runs out, every channel fails at both ends and the endpoint closes.
     */
    public int poll() {
        shell.beginPoll();
        try {
            return hub.poll();
        } catch (RuntimeException | Error thrown) {
            if (!hub.isInHandler) onBroken(thrown);
            hub.isInHandler = false;
            throw thrown;
        } finally {
            shell.endPoll();
        }
    }

    private void onBroken(Throwable thrown) {
        // If this is cut short, the next poll tries again.
        if (thrown instanceof Error error) hub.error = error;
        try {
            release(shell.failed(thrown));
        } catch (RuntimeException fromHandler) {
            thrown.addSuppressed(fromHandler);
        }
    }

    /** Like {@link #poll}, but sleeps until there is work. Returns 0 if there is none in time. */
    public int await(Duration timeout) throws InterruptedException {
        return shell.await(timeout);
    }

    /** Has {@code poller} wake whenever {@link #poll} may have work. The polling thread does the waiting. */
    public Poller.Membership join(Poller poller) {
        return shell.join(poller);
    }

    /** How long until {@link #poll} has work even if nothing arrives. A loop that sleeps by its own means calls this first. */
    public long nanosToDeadline() {
        long nanos = hub.loop.prepareToSleep();
        return hub.hasDue() || hub.error != null ? 0 : nanos;
    }

    /** What became of channels and handshakes. Each {@link Channel} counts its own chunks. */
    public Counters counters() {
        return MultirailState.COUNTERS.of(hub);
    }

    private void checkNotClosing() {
        shell.checkOpen();
        if (isShut) throw PollGuard.closed();
    }

    /** Takes no new channels, begins to close each gracefully, and returns whether all have ended. */
    boolean drain() {
        isShut = true;
        introductions.close();
        List.copyOf(hub.channels).forEach(Channel::close);
        return hub.channels.isEmpty() && !hub.hasDue();
    }

    /**
     * Stops listening, closes each channel gracefully, and polls until all have ended. The handler hears of each send that
     * could not be delivered. An interrupt, or a handler that throws, aborts the channels.
     */
    @Override
    public void close() {
        shell.close(this::drain, () -> release(null));
        release(null); // An Error may have cut short an earlier one.
    }

    /** Closes without waiting. What has no result fails, at both ends, and the handler hears of every result first. */
    public void abort() {
        shell.checkNotPolling();
        release(null);
    }

    /** With a cause, the channels fail with it. */
    void release(@Nullable RdmaException cause) {
        shell.abort(() -> {
            isShut = true;
            introductions.close();
            for (Channel channel : List.copyOf(hub.channels)) {
                if (cause == null) channel.abort();
                else channel.fail(cause);
            }
            hub.close();
            deliverTheRest();
        });
    }

    private void deliverTheRest() {
        RuntimeException first = null;
        while (hub.hasDue()) {
            try {
                hub.attend();
            } catch (RuntimeException thrown) {
                if (first == null) first = thrown;
            }
        }
        if (first != null) throw first;
    }

    @Override
    public String toString() {
        return "multirail " + PeerAddress.nameOf(hub.self.identity);
    }
}

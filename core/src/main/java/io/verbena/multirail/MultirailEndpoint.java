package io.verbena.multirail;

import io.verbena.base.Counters;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.TcpTarget;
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
    final MultirailState shared;
    private final ChannelBootstrap bootstrap;
    private final PollGuard pollGuard;

    MultirailEndpoint(Context context, MultirailOptions options, ChannelHandler handler) {
        this.pollGuard = new PollGuard(InternalAccess.contextState(context), new Transport());
        this.shared = new MultirailState(context, pollGuard, options, handler);
        this.bootstrap = new ChannelBootstrap(shared);
    }

    public static MultirailEndpoint open(Context context, ChannelHandler handler) {
        return open(context, MultirailOptions.defaults(), handler);
    }

    /** Throws {@link RdmaException} if a named device cannot serve it, or under {@code auto} none can. */
    public static MultirailEndpoint open(Context context, MultirailOptions options, ChannelHandler handler) {
        var endpoint = new MultirailEndpoint(context, options, handler);
        endpoint.pollGuard.closeWithContext(endpoint::close);
        return endpoint;
    }

    public Context context() {
        return shared.context;
    }

    public MultirailOptions options() {
        return shared.options;
    }

    /** Takes channels on a TCP port of all of this host's addresses. Port 0 takes a free one. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns where it listens. Throws {@link RdmaException} if it cannot. */
    public InetSocketAddress listen(InetSocketAddress local) {
        pollGuard.checkNotClosing();
        return bootstrap.listen(local);
    }

    /**
     * Returns a new channel at once, which takes sends and receives already. Only looking up the name may block.
     *
     * @throws RdmaException for an unknown host, or at {@link MultirailOptions#maxChannels}
     */
    public Channel connect(String host, int port) {
        return connect(TcpTarget.resolve(shared.contextState.platform, host, port));
    }

    Channel connect(TcpTarget target) {
        pollGuard.checkNotClosing();
        return bootstrap.connect(target);
    }

    /** Those that have connected or that this end is connecting, and that have not ended. */
    public List<Channel> channels() {
        return shared.channels.stream()
                .filter(channel -> !channel.state().hasEnded()
                        && (channel.isCaller || channel.path().isPresent()))
                .toList();
    }

    /**
     * Does what can be done without waiting, and returns how much that was. It allocates nothing for chunks. If the
     * endpoint's own code throws, as when memory runs out, every channel fails at both ends and the endpoint closes.
     */
    public int poll() {
        return pollGuard.poll();
    }

    /** Like {@link #poll}, but sleeps until there is work. Returns 0 if there is none in time. */
    public int await(Duration timeout) throws InterruptedException {
        return pollGuard.await(timeout);
    }

    /** Has {@code poller} wake whenever {@link #poll} may have work. The polling thread does the waiting. */
    public Poller.Membership join(Poller poller) {
        return pollGuard.join(poller);
    }

    /** How long until {@link #poll} has work even if nothing arrives. A loop that sleeps by its own means calls this first. */
    public long nanosToDeadline() {
        return pollGuard.nanosToDeadline();
    }

    /** What became of channels and handshakes. Each {@link Channel} counts its own chunks. */
    public Counters counters() {
        return MultirailState.COUNTERS.of(shared);
    }

    /**
     * Stops listening, closes each channel gracefully, and polls until all have ended. The handler hears of each send that
     * could not be delivered. An interrupt, or a handler that throws, aborts the channels.
     */
    @Override
    public void close() {
        pollGuard.close();
    }

    /** Closes without waiting. What has no result fails, at both ends, and the handler hears of every result first. */
    public void abort() {
        pollGuard.abort();
    }

    @Override
    public String toString() {
        return "multirail " + PeerAddress.nameOf(shared.self.identity);
    }

    private final class Transport implements PollGuard.Transport {
        private boolean isDraining;

        @Override
        public int poll() {
            return shared.queues.poll() + shared.readyList.process();
        }

        @Override
        public boolean drain() {
            if (!isDraining) {
                bootstrap.close();
                List.copyOf(shared.channels).forEach(Channel::close);
                isDraining = true;
            }
            return shared.channels.isEmpty() && shared.readyList.isEmpty();
        }

        @Override
        public void release(@Nullable RdmaException cause) {
            bootstrap.close();
            for (Channel channel : List.copyOf(shared.channels)) {
                if (cause == null) channel.abort();
                else channel.fail(cause);
            }
            shared.close();
            deliverRemainingResults();
        }

        private void deliverRemainingResults() {
            RuntimeException first = null;
            while (!shared.readyList.isEmpty()) {
                try {
                    shared.readyList.process();
                } catch (RuntimeException thrown) {
                    if (first == null) first = thrown;
                }
            }
            if (first != null) throw first;
        }
    }
}

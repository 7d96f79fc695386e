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
 * An endpoint for channels over all of its context's devices. It works only in {@link #poll}, which calls the {@link
 * ChannelHandler}. That includes acknowledging, so a peer gives up on an endpoint that does not poll for the peer
 * timeout. One thread may use it at a time; {@link BlockingMultirailEndpoint} is thread-safe, and polls by itself.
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

    /** Throws {@link RdmaException} if a named device cannot be used. */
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

    /** Listens for channels on a TCP port of all of this host's addresses. Port 0 takes a free port. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns the bound address. Throws {@link RdmaException} if the port cannot be bound. */
    public InetSocketAddress listen(InetSocketAddress local) {
        pollGuard.checkNotClosing();
        return bootstrap.listen(local);
    }

    /**
     * Returns a new channel at once, which already accepts sends and receives. Only looking up the name may block.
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

    /** Returns the channels that have not ended, except inbound ones that have yet to connect. */
    public List<Channel> channels() {
        return shared.channels.stream()
                .filter(channel -> !channel.state().hasEnded()
                        && (channel.isCaller || channel.path().isPresent()))
                .toList();
    }

    /**
     * Does the work that needs no waiting, and returns how much that was. It allocates nothing for chunks. If the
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

    /**
     * Returns how long until {@link #poll} has work even if nothing arrives. Call it before sleeping by other means
     * than {@link #await} or a {@link Poller}.
     */
    public long nanosToDeadline() {
        return pollGuard.nanosToDeadline();
    }

    /** Counts channels and handshakes. Each {@link Channel} counts its own chunks. */
    public Counters counters() {
        return MultirailState.COUNTERS.of(shared);
    }

    /**
     * Stops listening, closes each channel gracefully, and polls until all have ended. The handler is told of each send
     * that could not be delivered. An interrupt, or a handler that throws, aborts the channels.
     */
    @Override
    public void close() {
        pollGuard.close();
    }

    /** Closes without waiting. Unfinished transfers fail at both ends, and the handler gets every result first. */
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

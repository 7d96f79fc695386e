package io.verbena.multirail;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.link.Caller;
import io.verbena.mesh.Address;
import io.verbena.site.Site;
import io.verbena.transport.Context;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * An endpoint for channels over all of its context's devices. Nothing happens but in {@link #poll}, which calls the
 * {@link ChannelHandler}. Acknowledging is part of that, so a peer gives up an endpoint that does not poll for the peer
 * timeout. One thread at a time; {@link BlockingMultirail} is the thread-safe one, and polls by itself.
 */
public final class Multirail implements AutoCloseable {
    final Hub hub;
    private final Introductions introductions;
    private final IntSupplier poll = this::poll;
    private Site.Child child = () -> {};
    private @Nullable Poller ownPoller;
    private boolean isPolling;
    private boolean isShut;
    private boolean isClosed;

    Multirail(Context context, MultirailOptions options, ChannelHandler handler) {
        this.hub = new Hub(context, options, handler);
        this.introductions = new Introductions(hub);
    }

    public static Multirail open(Context context, ChannelHandler handler) {
        return open(context, MultirailOptions.defaults(), handler);
    }

    /** Throws {@link RdmaException} if a named device cannot serve it, or under {@code auto} none can. */
    public static Multirail open(Context context, MultirailOptions options, ChannelHandler handler) {
        var endpoint = new Multirail(context, options, handler);
        endpoint.child = endpoint.hub.site.adopt(endpoint::close);
        return endpoint;
    }

    public Context context() {
        return hub.context;
    }

    /** Takes channels on a TCP port of all of this host's addresses. Port 0 takes a free one. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns where it listens. Throws {@link RdmaException} if it cannot. */
    public InetSocketAddress listen(InetSocketAddress local) {
        checkOpen(isShut);
        return introductions.listen(local);
    }

    /**
     * Returns a new channel at once, which takes sends and receives already. Only looking up the name may block.
     *
     * @throws RdmaException for an unknown host, or at {@link MultirailOptions#maxChannels}
     */
    public Channel connect(String host, int port) {
        return connect(Caller.Target.resolve(hub.site.world, host, port));
    }

    Channel connect(Caller.Target target) {
        checkOpen(isShut);
        return introductions.connect(target);
    }

    /** Those that have connected or that this end is connecting, and that have not ended. */
    public List<Channel> channels() {
        return hub.channels.stream()
                .filter(channel -> !channel.state().hasEnded()
                        && (channel.isCaller || channel.path().isPresent()))
                .toList();
    }

    /** Does what can be done without waiting, and returns how much that was. It allocates nothing for chunks. */
    public int poll() {
        checkIdle();
        isPolling = true;
        try {
            return hub.poll();
        } finally {
            isPolling = false;
        }
    }

    /** Like {@link #poll}, but sleeps until there is work. Returns 0 if there is none in time. */
    public int await(Duration timeout) throws InterruptedException {
        int work = poll();
        if (work > 0) return work;
        if (ownPoller == null) {
            ownPoller = hub.site.world.pollers().get();
            join(ownPoller);
        }
        return hub.loop.pollUntilWork(poll, ownPoller, timeout);
    }

    /** Has {@code poller} wake whenever {@link #poll} may have work. The polling thread does the waiting. */
    public Poller.Membership join(Poller poller) {
        checkOpen(isClosed);
        return hub.loop.join(poller, this::nanosToDeadline);
    }

    /** How long until {@link #poll} has work even if nothing arrives. A loop that sleeps by its own means calls this first. */
    public long nanosToDeadline() {
        long nanos = hub.loop.prepareToSleep();
        return hub.hasDue() ? 0 : nanos;
    }

    private static void checkOpen(boolean isOver) {
        if (isOver) throw new IllegalStateException("This endpoint is closed.");
    }

    private void checkIdle() {
        checkOpen(isClosed);
        if (isPolling)
            throw new IllegalStateException(
                    "A handler cannot poll or close its endpoint. Do that after poll() returns.");
    }

    /** Takes no new channels, and begins to close each gracefully. */
    void shut() {
        isShut = true;
        introductions.close();
        List.copyOf(hub.channels).forEach(Channel::close);
    }

    boolean isEmpty() {
        return hub.channels.isEmpty() && !hub.hasDue();
    }

    /** Closes each channel gracefully, and polls until all have ended. An interrupt, or a handler that throws, aborts them. */
    @Override
    public void close() {
        if (isClosed) return;
        checkIdle();
        try {
            shut();
            while (!isEmpty()) await(Duration.ofMillis(100));
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        } finally {
            abort();
        }
    }

    /** Closes without waiting. Every result is still delivered. */
    void abort() {
        if (isClosed) return;
        isClosed = true;
        child.leave();
        shut();
        List.copyOf(hub.channels).forEach(Channel::abort);
        hub.close();
        if (ownPoller != null) ownPoller.close();
        deliverTheRest();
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
        return "multirail " + Address.nameOf(hub.self.identity);
    }
}

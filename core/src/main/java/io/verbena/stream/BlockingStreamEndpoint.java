package io.verbena.stream;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.BlockingLifecycle;
import io.verbena.transport.Context;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Connects and listens, with blocking calls. Thread-safe, for virtual threads too. Its streams share one lock, and one
 * thread, which sleeps while there is nothing to do.
 */
public final class BlockingStreamEndpoint implements AutoCloseable {
    final BlockingDriver driver;

    /** The listeners that are open or still have streams to accept. The driver's lock guards the set. */
    final Set<ServerStreamChannel> listeners = new LinkedHashSet<>();

    private final StreamEndpoint endpoint;
    private final BlockingLifecycle lifecycle;

    private BlockingStreamEndpoint(Context context, StreamOptions options, boolean ownsContext) {
        BlockingLifecycle.checkHasThreads(InternalAccess.contextState(context));
        this.endpoint = new StreamEndpoint(context, options);
        this.lifecycle = new BlockingLifecycle(endpoint.shared.pollGuard, "streams", ownsContext);
        this.driver = lifecycle.driver;
        driver.setCallerSpin(endpoint.spinNanos());
        lifecycle.start(this::beginClose, this::reportUndelivered);
    }

    /** Opens an endpoint on a context of its own, with the options that the environment gives. */
    public static BlockingStreamEndpoint open() {
        Context context = Context.open();
        return BlockingLifecycle.onOwnContext(
                context::close, () -> new BlockingStreamEndpoint(context, StreamOptions.defaults(), true));
    }

    public static BlockingStreamEndpoint open(Context context) {
        return open(context, StreamOptions.defaults());
    }

    public static BlockingStreamEndpoint open(Context context, StreamOptions options) {
        return new BlockingStreamEndpoint(context, options, false);
    }

    public Context context() {
        return endpoint.context();
    }

    public StreamOptions options() {
        return endpoint.options();
    }

    /** Listens on all of this host's addresses. Port 0 takes a free port. */
    public ServerStreamChannel listen(int port) throws IOException {
        return listen(new InetSocketAddress(port));
    }

    public ServerStreamChannel listen(InetSocketAddress local) throws IOException {
        driver.lock();
        try {
            var listener = new ServerStreamChannel(this, endpoint, local);
            listeners.add(listener);
            return listener;
        } finally {
            unlock();
        }
    }

    public StreamChannel connect(String host, int port) throws IOException {
        return connect(host, port, Hello.VERBENA);
    }

    /** Returns when the handshake is over, within the context's connect timeout. */
    public StreamChannel connect(String host, int port, Hello hello) throws IOException {
        TcpTarget target = endpoint.resolve(host, port);
        var channel = new StreamChannel(this);
        driver.run(() -> channel.setSocket(endpoint.connect(target, hello, channel.events)));
        channel.awaitConnection();
        return channel;
    }

    /** Counts the streams on each path, and those that failed. Each {@link StreamChannel} counts its own bytes. */
    public Counters counters() {
        return endpoint.counters();
    }

    /** Releases the driver's lock, and wakes the driver if the caller has raised events for it to deliver. */
    void unlock() {
        boolean hasEvents = !endpoint.shared.readyList.isEmpty();
        driver.unlock();
        if (hasEvents) driver.wake();
    }

    /** Wakes the blocked callers. They get the lock only after the streams have begun to close. */
    private void beginClose() {
        List.copyOf(listeners).forEach(listener -> listener.closeWithEndpoint(endpoint.shared.deliveryFailures));
        for (StreamSocket socket : List.copyOf(endpoint.shared.sockets)) {
            if (socket.attachment() instanceof StreamChannel channel) channel.wakeCallers();
        }
    }

    private void reportUndelivered() {
        DeliveryFailures failures = endpoint.shared.deliveryFailures;
        if (!failures.isEmpty() && !lifecycle.isAborting()) throw failures.toException();
    }

    /**
     * Closes the listeners and the streams that are still open, and wakes whoever waits. It returns when all streams
     * have delivered what was written; on TCP, when their peers have confirmed it. That takes at most twice
     * {@link StreamOptions#closeTimeout}, and an interrupt ends it.
     *
     * @throws RdmaException if bytes may not have arrived and no call has said so, or if a client's whole stream had
     *     arrived and nobody accepted it. The endpoint is closed all the same.
     */
    @Override
    public void close() {
        lifecycle.close();
    }

    /** Closes without waiting. The peers of its streams get errors, and what is on its way may be lost. */
    public void abort() {
        lifecycle.abort();
    }
}

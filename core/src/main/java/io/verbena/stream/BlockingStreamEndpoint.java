package io.verbena.stream;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.BlockingLifecycle;
import io.verbena.internal.connection.HandshakeDialer;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ContextState;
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

    /** Those that are open or still have streams to accept. The driver's lock guards it. */
    final Set<ServerStreamChannel> listeners = new LinkedHashSet<>();

    private final StreamEndpoint endpoint;

    private final BlockingLifecycle lifecycle;

    private BlockingStreamEndpoint(Context context, StreamOptions options, boolean ownsContext) {
        ContextState contextState = InternalAccess.contextState(context);
        BlockingDriver.checkPossible(contextState.platform);

        this.endpoint = new StreamEndpoint(context, options);
        this.driver = new BlockingDriver(
                contextState.platform, endpoint.shared.loop, endpoint::poll, endpoint::join, "streams");

        driver.setCallerSpin(endpoint.spinNanos());
        this.lifecycle = new BlockingLifecycle(context, ownsContext, driver, this::drain, this::release);
    }

    /** Opens an endpoint on a context of its own, with the options that the environment gives. */
    public static BlockingStreamEndpoint open() {
        return BlockingLifecycle.onOwnContext(
                context -> new BlockingStreamEndpoint(context, StreamOptions.defaults(), true));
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

    /** Listens on all of this host's addresses. Port 0 takes a free one. */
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
        HandshakeDialer.Target target = endpoint.resolve(host, port);
        var channel = new StreamChannel(this);
        driver.run(() -> channel.setSocket(endpoint.connect(target, hello, channel.events)));
        channel.awaitConnection();
        return channel;
    }

    /** How many streams got which path, and what became of others. Each {@link StreamChannel} counts its own bytes. */
    public Counters counters() {
        return endpoint.counters();
    }

    /** Lets go of the driver's lock, and has it deliver the events that the caller has raised. */
    void unlock() {
        boolean hasEvents = !endpoint.shared.readyList.isEmpty();
        driver.unlock();
        if (hasEvents) driver.wake();
    }

    private boolean drain() {
        if (endpoint.shared.pollGuard.isClosing()) return endpoint.shared.pollGuard.drain();
        List.copyOf(listeners).forEach(listener -> listener.closeForGood(endpoint.shared.deliveryFailures));
        boolean hasEnded = endpoint.shared.pollGuard.drain();
        for (StreamSocket socket : endpoint.shared.sockets) {
            if (socket.attachment() instanceof StreamChannel channel) channel.wakeCallers();
        }
        return hasEnded;
    }

    private void release() {
        StreamEndpointState shared = endpoint.shared;
        shared.pollGuard.release(driver.failure());
        if (!shared.deliveryFailures.isEmpty() && !lifecycle.isAborting()) throw shared.deliveryFailures.toException();
    }

    /**
     * Closes the listeners and the streams that are still open, and wakes whoever waits. It returns when all streams have
     * delivered what was written; on TCP, when their peers have confirmed it. That takes at most twice {@link
     * StreamOptions#closeTimeout}, and an interrupt ends it.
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

package io.verbena.stream;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Counters;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.HandshakeBacklog;
import io.verbena.internal.connection.TcpDialer;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.Sockets;
import io.verbena.transport.Context;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Runs any number of streams and listeners on one thread, for an event loop. They make progress only in {@link #poll},
 * which calls their {@link StreamHandler}s. {@link BlockingStreamEndpoint} is the thread-safe endpoint.
 */
public final class StreamEndpoint implements AutoCloseable {
    /** Makes unconnected sockets, bound and with options as the caller wants them. */
    @FunctionalInterface
    public interface SocketSource {
        SocketChannel open() throws IOException;
    }

    /** This many events let one poll tell a stream that it is connected, readable, writable and disconnected. */
    private static final int EVENTS_PER_SOCKET = 4;

    final StreamEndpointState shared;
    private final Context context;
    private final Set<StreamListener> listeners = new LinkedHashSet<>();
    private final PollGuard pollGuard;

    /** The handshakes on the sockets that the user has accepted. The user bounds their number. */
    private final HandshakeBacklog adopted;

    StreamEndpoint(Context context, StreamOptions options) {
        this.context = context;
        this.pollGuard = new PollGuard(InternalAccess.contextState(context), new Transport());
        this.shared = new StreamEndpointState(context, pollGuard, options);
        this.adopted = new HandshakeBacklog(shared.handshakes);
    }

    public static StreamEndpoint open(Context context) {
        return open(context, StreamOptions.defaults());
    }

    public static StreamEndpoint open(Context context, StreamOptions options) {
        var endpoint = new StreamEndpoint(context, options);
        endpoint.shared.hasUserHandlers = true;
        endpoint.pollGuard.closeWithContext(endpoint::close);
        return endpoint;
    }

    public Context context() {
        return context;
    }

    public StreamOptions options() {
        return shared.options;
    }

    /** Listens on all of this host's addresses. Port 0 takes a free one. */
    public StreamListener listen(int port, StreamHandler handler) throws IOException {
        return listen(new InetSocketAddress(port), handler);
    }

    public StreamListener listen(InetSocketAddress local, StreamHandler handler) throws IOException {
        pollGuard.checkOpen();
        try {
            var listener = new StreamListener(shared, local, handler, listeners::remove);
            listeners.add(listener);
            return listener;
        } catch (RdmaException failure) {
            throw StreamErrors.causedBy(new BindException(failure.getMessage()), failure);
        }
    }

    public StreamSocket connect(String host, int port, StreamHandler handler) throws UnknownHostException {
        return connect(host, port, Hello.VERBENA, handler);
    }

    /** Returns a socket that is connecting. Only looking up the name may block. */
    public StreamSocket connect(String host, int port, Hello hello, StreamHandler handler) throws UnknownHostException {
        return connect(resolve(host, port), hello, handler);
    }

    TcpTarget resolve(String host, int port) throws UnknownHostException {
        try {
            return TcpTarget.resolve(shared.contextState.platform, host, port);
        } catch (RdmaException failure) {
            throw StreamErrors.causedBy(new UnknownHostException(failure.getMessage()), failure);
        }
    }

    StreamSocket connect(TcpTarget target, Hello hello, StreamHandler handler) {
        return dial(
                target,
                hello,
                shared.contextOptions.connectTimeout(),
                shared.contextState.platform.sockets()::connect,
                handler);
    }

    /**
     * Connects on a socket from {@code source}, which the stream takes over. The endpoint asks for a further socket if
     * it has to begin the handshake again, or to connect again as plain TCP.
     */
    public StreamSocket connect(
            SocketSource source, InetSocketAddress remote, Hello hello, Duration timeout, StreamHandler handler)
            throws UnknownHostException {
        if (remote.isUnresolved())
            throw new UnknownHostException(
                    "The host '" + remote.getHostString() + "' is unknown. Check its name, or give its address.");
        var target = new TcpTarget(remote.getHostString(), List.of(remote.getAddress()), remote.getPort());
        return dial(
                target,
                hello,
                timeout,
                address -> shared.contextState.platform.sockets().adopt(open(source), address),
                handler);
    }

    /** A further socket is asked for within a poll, where a failing source must end only its own stream. */
    private static SocketChannel open(SocketSource source) throws IOException {
        try {
            return source.open();
        } catch (RuntimeException failure) {
            throw new IOException("its socket could not be opened: " + failure, failure);
        }
    }

    private StreamSocket dial(
            TcpTarget target, Hello hello, Duration timeout, TcpDialer.SocketFactory connector, StreamHandler handler) {
        pollGuard.checkOpen();
        var socket = new StreamSocket(shared, handler);
        new StreamDialer(socket.beginHandshake(timeout), target, hello, connector).dial();
        return socket;
    }

    /** Takes over a connection that the caller has accepted, and returns a socket that is in its handshake. */
    public StreamSocket accept(SocketChannel accepted, StreamHandler handler) throws IOException {
        pollGuard.checkOpen();
        Sockets.Channel tcp = shared.contextState.platform.sockets().adopt(accepted, null);
        var socket = new StreamSocket(shared, handler);
        ProtocolDetector.begin(socket.beginHandshake(shared.contextOptions.connectTimeout()), tcp, adopted);
        return socket;
    }

    /**
     * Takes over a bound server socket. {@code onWaiting} runs in {@link #poll} when a client may be waiting for
     * {@link Acceptor#accept}.
     */
    public Acceptor watch(ServerSocketChannel server, Runnable onWaiting) throws IOException {
        pollGuard.checkOpen();
        Runnable signal = shared.loop.newSignal(() -> {
            pollGuard.enterUserCode();
            onWaiting.run();
            pollGuard.leaveUserCode();
        });
        return new Acceptor(server, shared.contextState.platform.sockets().adopt(server, signal), shared.advertiser);
    }

    /**
     * Does what can be done without waiting, and returns how much that was. It allocates nothing for data on RDMA. If
     * anything but a handler throws in it, as when memory runs out, the endpoint {@link #abort aborts} first.
     */
    public int poll() {
        return pollGuard.poll();
    }

    /** Like {@link #poll}, but waits until there is work. Returns 0 if there is none in time. */
    public int await(Duration timeout) throws InterruptedException {
        long nanos = NANOSECONDS.convert(timeout);
        long spinNanos =
                shared.contextState.platform.hasThreads() ? Math.min(nanos, BlockingDriver.spinLimit(spinNanos())) : 0;
        long start = shared.loop.now();
        do {
            int work = poll();
            if (work > 0) return work;
            if (Thread.interrupted()) throw new InterruptedException();
        } while (shared.loop.now() - start < spinNanos);
        return pollGuard.await(Duration.ofNanos(nanos - spinNanos));
    }

    /** Returns how long an idle loop should go on polling before it sleeps, by {@link StreamOptions#busyPolling}. */
    public long spinNanos() {
        return shared.options.busyPolling() ? Long.MAX_VALUE : BlockingDriver.SPIN_NANOS;
    }

    /** Has {@code poller} wake whenever {@link #poll} may have work. The polling thread does the waiting. */
    public Poller.Membership join(Poller poller) {
        return pollGuard.join(poller);
    }

    /**
     * Returns how long it is until {@link #poll} has work even if nothing arrives. A loop that sleeps by its own means
     * calls this method first.
     */
    public long nanosToDeadline() {
        return pollGuard.nanosToDeadline();
    }

    /** Counts the streams on each path, and those that failed. Each {@link StreamSocket} counts its own bytes. */
    public Counters counters() {
        return StreamEndpointState.COUNTERS.of(shared);
    }

    /** Returns false once the endpoint has closed, been aborted, or broken in a {@link #poll}. */
    public boolean isOpen() {
        return !pollGuard.isClosed();
    }

    /**
     * Closes the listeners and the streams that are still open, and polls until all streams have delivered what was
     * written; on TCP, until their peers have confirmed it. That takes at most twice
     * {@link StreamOptions#closeTimeout}, and an interrupt ends it.
     *
     * @throws RdmaException if bytes may not have arrived, and no handler has heard of that before. The endpoint is
     *     closed all the same.
     */
    @Override
    public void close() {
        boolean wasOpen = isOpen();
        pollGuard.close();
        if (wasOpen && !shared.deliveryFailures.isEmpty() && !shared.contextState.isAborting())
            throw shared.deliveryFailures.toException();
    }

    /** Closes without waiting. The peers of its streams get errors, and what is on its way may be lost. */
    public void abort() {
        pollGuard.abort();
    }

    private final class Transport implements PollGuard.Transport {
        @Override
        public int poll() {
            int work = shared.busySockets.poll() + shared.queuePairs.queues.poll();
            return shared.readyList.isEmpty() ? work : work + shared.readyList.process(EVENTS_PER_SOCKET);
        }

        @Override
        public void prepareToSleep() {
            shared.busySockets.stopPolling();
            shared.queuePairs.queues.prepareToSleep();
        }

        @Override
        public boolean drain() {
            List.copyOf(listeners).forEach(StreamListener::close);
            List.copyOf(shared.sockets).forEach(StreamSocket::close);
            if (shared.contextState.platform.hasThreads()) shared.inProcessDeliveryCheck.scheduleCheck();
            return shared.sockets.isEmpty() && shared.lingering.isEmpty();
        }

        @Override
        public void release(@Nullable RdmaException cause) {
            List.copyOf(shared.sockets).forEach(StreamSocket::drop);
            List.copyOf(listeners).forEach(StreamListener::close);
            List.copyOf(shared.lingering).forEach(LingeringSocket::drop);
            shared.close();
        }
    }
}

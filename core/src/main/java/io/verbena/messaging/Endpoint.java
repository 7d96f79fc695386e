package io.verbena.messaging;

import io.verbena.base.Counters;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.DeviceQueueSet;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.PeerConnector;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.transport.Context;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Client and server at once, for reliable messages of any size. The endpoint makes progress only in {@link #poll},
 * which calls the {@link EndpointHandler}. One thread at a time; {@link BlockingEndpoint} is thread-safe.
 */
public final class Endpoint implements AutoCloseable {
    /** The largest message that is copied and sent at once. A larger message is announced, and follows in parts. */
    public static final int EAGER_BYTES = RecordFormat.MAX_EAGER_BYTES;

    final EndpointState shared;
    final PollGuard pollGuard;

    private final Context context;
    private final SessionTable sessionTable;
    private final PeerConnector connector;
    private final DeviceQueueSet queues;
    private final HandlerInvoker callbacks;
    private final ReadyList readyList;

    /** The calls by host and port whose listener has not said who it is yet. */
    private final Set<PendingPeer> unidentified = new LinkedHashSet<>();

    Endpoint(Context context, EndpointOptions options, EndpointHandler handler, boolean isBlocking) {
        this.context = context;
        this.pollGuard = new PollGuard(InternalAccess.contextState(context), new Transport());
        this.shared = new EndpointState(context, pollGuard, options, handler, isBlocking);
        this.sessionTable = new SessionTable(shared, context);
        this.connector = sessionTable.connector;
        this.queues = connector.queues;
        this.callbacks = shared.callbacks;
        this.readyList = shared.readyList;
        connector.openAddress(null);
    }

    public static Endpoint open(Context context, EndpointHandler handler) {
        return open(context, EndpointOptions.defaults(), handler);
    }

    /** Throws {@link RdmaException} if the named device cannot be used. */
    public static Endpoint open(Context context, EndpointOptions options, EndpointHandler handler) {
        var endpoint = new Endpoint(context, options, handler, false);
        endpoint.pollGuard.closeWithContext(endpoint::close);
        return endpoint;
    }

    public Context context() {
        return context;
    }

    public EndpointOptions options() {
        return shared.options;
    }

    /** Whoever has this address and the context's secret can connect, even without {@link #listen}. It changes if a NIC gets another address. */
    public EndpointAddress address() {
        return new EndpointAddress(connector.address());
    }

    /** Accepts connections on a TCP port of all of this host's addresses. Port 0 takes a free port. */
    public InetSocketAddress listen(int port) {
        return listen(new InetSocketAddress(port));
    }

    /** Returns the bound address. Throws {@link RdmaException} if the port cannot be bound. */
    public InetSocketAddress listen(InetSocketAddress local) {
        pollGuard.checkNotClosing();
        if (!shared.isAccepting)
            throw new IllegalStateException("This endpoint has stopped accepting. Open a new one.");
        return connector.listen(local);
    }

    /**
     * Closes one listener, and frees its port. Peers that have connected through it stay connected. Closing a listener
     * again does nothing.
     *
     * @param bound the address that {@link #listen} has returned
     * @return whether there was such a listener
     */
    public boolean closeListener(InetSocketAddress bound) {
        return connector.closeListener(bound);
    }

    /**
     * Returns at once: the known peer, or a new peer that queues sends while it connects.
     *
     * @throws RdmaException of kind {@code EXHAUSTED} at {@link EndpointOptions#maxPeers}
     */
    public Peer connect(EndpointAddress peer) {
        return connect(peer, false);
    }

    Peer connect(EndpointAddress peer, boolean isIndependent) {
        pollGuard.checkNotClosing();
        return sessionTable.connect(connector.newDial(peer.address, isIndependent)).peer;
    }

    /**
     * Connects to an endpoint that {@link #listen}s. The handshake runs over TCP, and only looking up the host name may
     * block. A failure is also reported to {@link EndpointHandler#onDisconnected}, where the peer's identity is all
     * zeros if nobody answered.
     *
     * @throws RdmaException if the host's name is unknown
     */
    public PendingPeer connect(String host, int port) {
        return connect(TcpTarget.resolve(shared.contextState.platform, host, port), false);
    }

    /**
     * Like {@link #connect(EndpointAddress)}, but always makes a new connection. Its messages do not wait behind those of
     * another connection to the same endpoint, and closing it leaves the others open. Each end counts it as a peer.
     */
    public Peer openConnection(EndpointAddress peer) {
        return connect(peer, true);
    }

    /** Like {@link #openConnection(EndpointAddress)}. On every device, each end learns at once when the other exits. */
    public PendingPeer openConnection(String host, int port) {
        return connect(TcpTarget.resolve(shared.contextState.platform, host, port), true);
    }

    PendingPeer connect(TcpTarget target, boolean isIndependent) {
        pollGuard.checkNotClosing();
        var pending = new PendingPeer();
        unidentified.add(pending);
        Consumer<RdmaException> onFailed = failure -> {
            unidentified.remove(pending);
            sessionTable.onUnreachable(failure);
            pending.fail(failure);
        };
        connector.identify(
                target,
                isIndependent,
                dial -> {
                    try {
                        pending.onIdentified(sessionTable.connect(dial).peer);
                        unidentified.remove(pending);
                    } catch (RdmaException failure) {
                        onFailed.accept(failure);
                    }
                },
                onFailed);
        return pending;
    }

    /** Returns the peers that have not ended. */
    public List<Peer> peers() {
        return sessionTable.sessions().stream().map(session -> session.peer).toList();
    }

    /**
     * Does the work that needs no waiting, and returns how much that was. Polling allocates nothing for messages,
     * except the keys of large messages on {@code udp}. If anything but the handler throws, for example because the
     * heap is full, the endpoint fails all of its peers and closes.
     */
    public int poll() {
        PollGuard guard = pollGuard;
        guard.beginPoll();
        try {
            return guard.endPoll(pollUnguarded());
        } catch (RuntimeException | Error thrown) {
            guard.onPollFailed(thrown);
            throw thrown;
        }
    }

    private int pollUnguarded() {
        ReadyList ready = readyList;
        DeviceQueueSet deviceQueues = queues;
        HandlerInvoker invoker = callbacks;
        shared.pollCount++;
        int work = ready.isEmpty() ? 0 : ready.process();
        work += deviceQueues.poll();
        if (!ready.isEmpty()) work += ready.process();
        if (invoker.hasFailure()) {
            pollGuard.enterUserCode();
            invoker.rethrow();
            pollGuard.leaveUserCode();
        }
        return work;
    }

    /** Like {@link #poll}, but sleeps until there is work. Returns 0 if there is none in time. */
    public int await(Duration timeout) throws InterruptedException {
        return pollGuard.await(timeout);
    }

    /** Makes {@code poller} wake whenever {@link #poll} may have work. The polling thread does the waiting. */
    public Poller.Membership join(Poller poller) {
        return pollGuard.join(poller);
    }

    /**
     * Returns how long it is until {@link #poll} has work even if nothing arrives, or {@link Long#MAX_VALUE}. A loop
     * that sleeps by its own means must call this first, because a busy endpoint reads the clock only in every 32nd
     * poll.
     */
    public long nanosToDeadline() {
        return pollGuard.nanosToDeadline();
    }

    /** Counts peers and handshakes. Each {@link Peer} counts its own messages. */
    public Counters counters() {
        return SessionTable.COUNTERS.of(sessionTable);
    }

    /**
     * Begins a server's shutdown: closes the listeners, and refuses new peers and every message that has not been
     * delivered yet, whose sender gets {@code REFUSED}. This end can still send, and still gets replies. Finish the
     * work that has arrived, and then {@link #close}.
     */
    public void stopAccepting() {
        pollGuard.checkOpen();
        shared.isAccepting = false;
        connector.stopListening();
        sessionTable.sessions().forEach(Session::resume);
    }

    /**
     * Closes each peer gracefully, and polls until all have ended, so that every send has its result. A peer that
     * consumes nothing is given up after {@link EndpointOptions#closeTimeout}. An interrupt gives up all peers.
     */
    @Override
    public void close() {
        pollGuard.close();
    }

    /** Closes at once. Sends that have no result fail, and the peers find their connections dead. */
    public void abort() {
        pollGuard.abort();
    }

    @Override
    public String toString() {
        return PeerAddress.nameOf(connector.identity());
    }

    private final class Transport implements PollGuard.Transport {
        @Override
        public int poll() {
            return pollUnguarded();
        }

        @Override
        public void prepareToSleep() {
            queues.prepareToSleep();
        }

        @Override
        public boolean drain() {
            shared.callbacks.suspendRethrow();
            for (PendingPeer pending : unidentified) pending.fail(PollGuard.closed());
            unidentified.clear();
            sessionTable.closeGracefully();
            return sessionTable.isEmpty();
        }

        @Override
        public void release(@Nullable RdmaException cause) {
            try {
                var _ = drain();
            } finally {
                sessionTable.close(cause);
            }
            if (cause == null) shared.callbacks.resumeRethrow();
        }
    }
}

package io.verbena.internal.connection;

import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.DeviceQueueSet;
import io.verbena.internal.channel.DeviceQueues;
import io.verbena.internal.channel.LoopbackStream;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.EndpointAdapters;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.QueuePairOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Connects an endpoint that keeps one shared channel to each peer, whichever end calls, by address or by host and port.
 * If two endpoints call each other at once, the call of the lower identity wins. An independent call always makes a
 * further channel. One thread at a time.
 */
public final class PeerConnector {
    public static final CounterSchema<PeerConnector> COUNTERS = HandshakeContext.COUNTERS.within(it -> it.context);

    /** The size of a receive. It is no power of two, so that the buffers do not all fall on the same cache sets. */
    public static final int FRAME_BYTES = 8192 + 64;

    private static final int SEND_DEPTH = 32;
    private static final int INLINE_BYTES = 256;
    private static final int POLL_LIMIT = 64;
    private static final int LOCKED_MEMORY_PART_PER_PEER = 64;

    /** For connections that are being replaced, or are on their way out. */
    private static final int SPARE_CHANNELS = 16;

    /** Who gets the connections. */
    public interface Owner {
        /** Returns what a peer on this device is told. */
        HandshakeFields fieldsFor(Adapter adapter);

        /** Returns why the peer cannot be taken, in words for that peer, or null if it can. */
        @Nullable
        String whyNoRoomFor(ConnectionId id);

        /** Returns whether the owner takes over the socket that has carried the connection's handshake. */
        default boolean keepsSocketOf(EstablishedConnection connection) {
            return false;
        }

        /** A peer that has a connection with this id already has given that one up. */
        void onEstablished(EstablishedConnection connection);
    }

    public record Settings(
            HandshakeCredentials.Service service, int maxPeers, int receiveDepth, int connectServiceLevel) {}

    final HandshakeContext context;
    final Owner owner;
    final DatagramHandshakes datagrams;
    final Map<ConnectionId, PeerDial> dials = new LinkedHashMap<>();

    /** Every call that has not ended. Those in {@link #dials} have been started too. */
    final Set<PeerDial> allDials = new LinkedHashSet<>();

    private final ContextState contextState;
    private final ContextOptions options;
    private final EndpointAdapters devices;
    private final Runnable stopFollowingPorts;
    private final int receiveDepth;
    public final DeviceQueueSet queues;
    private final List<HandshakeAcceptor> acceptors = new ArrayList<>();

    /** For each connection whose offer has been taken, how many of its handshakes are under way. */
    private final Map<ConnectionId, Integer> arriving = new HashMap<>();

    /** It stays open until the end, as the queue pairs of the address do, to tell callers why they are refused. */
    private @Nullable HandshakeAcceptor addressAcceptor;

    private @Nullable InetAddress givenAddress;
    private volatile @Nullable PeerAddress address;
    private boolean isListening = true;

    /** Throws {@link RdmaException} if a named device cannot be used. */
    public PeerConnector(Context shared, EventLoop loop, Settings settings, Owner owner) {
        this.contextState = InternalAccess.contextState(shared);
        this.options = shared.options();
        this.owner = owner;
        this.receiveDepth = settings.receiveDepth;
        long completions = (long) (settings.maxPeers + SPARE_CHANNELS) * SEND_DEPTH + 2 * DatagramHandshakes.DEPTH;
        this.queues = new DeviceQueueSet(
                contextState,
                loop,
                new DeviceQueueSet.Sizes(completions, POLL_LIMIT, settings.receiveDepth, FRAME_BYTES));
        this.devices = new EndpointAdapters(contextState.adapters, (_, _) -> 0, this::setUp);
        this.context = new HandshakeContext(
                loop,
                new HandshakeCredentials(settings.service, contextState.platform, options),
                new AvailablePaths(
                        AvailablePaths.Tcp.of(contextState.adapters),
                        devices.usable,
                        devices.unusable,
                        this::openChannel,
                        contextState.adapters.tcp(),
                        contextState),
                options.connectTimeout());
        context.maxPastHello = Math.max(HandshakeBacklog.MAX_WITHOUT_HELLO, settings.maxPeers);
        context.hasOneConnectionPerPeer = true;
        this.datagrams = new DatagramHandshakes(
                context,
                this::queuesOn,
                adapter -> QueuePairs.optionsFor(adapter, options).serviceLevel(settings.connectServiceLevel),
                InboundCall::new);
        Runnable onPortChanged = loop.newSignal(this::onPortChanged);
        datagrams.onAddressChanged = onPortChanged;
        this.stopFollowingPorts = contextState.adapters.onPortChanged(onPortChanged);
        try {
            devices.update();
        } catch (RdmaException failure) {
            closeQueues();
            throw failure;
        }
    }

    private void setUp(Adapter adapter) {
        if (adapter.hasUd()) datagrams.on(adapter);
        else queuesOn(adapter);
    }

    private void onPortChanged() {
        devices.update();
        if (address != null) address = presentAddress();
    }

    private DeviceQueues queuesOn(Adapter adapter) {
        if (adapter.device.limit(Limit.MESSAGE_BYTES) < FRAME_BYTES) {
            throw new RdmaException(
                    RdmaException.Kind.UNSUPPORTED,
                    "%s lacks messages of %d bytes. Use another device.".formatted(adapter, FRAME_BYTES));
        }
        DeviceQueues device = queues.on(adapter);
        if (device.sharedReceiveDepth > 0 && device.sharedReceives().buffers() == 0)
            device.sharedReceives().addBuffers(device.sharedReceiveDepth);
        return device;
    }

    /** On a device without shared receive queues, a channel gets as many receives as its peer can have sends. */
    private VerbsFrameChannel openChannel(Adapter adapter) {
        DeviceQueues device = queuesOn(adapter);
        int sendDepth = device.fit(SEND_DEPTH, Limit.QUEUE_DEPTH);
        boolean isShared = device.sharedReceiveDepth > 0;
        QueuePairOptions pairOptions = QueuePairs.optionsFor(adapter, options)
                .sharedReceiveQueue(isShared ? device.sharedReceives().queue : null)
                .sendDepth(sendDepth)
                .receiveDepth(
                        isShared
                                ? 0
                                : adapter.fitLocked(
                                        Math.min(sendDepth, receiveDepth), FRAME_BYTES, LOCKED_MEMORY_PART_PER_PEER))
                .inlineBytes(INLINE_BYTES)
                .build();
        var channel = new VerbsFrameChannel(device, pairOptions, sendDepth / 2);
        channel.setMaxFrameBytes(FRAME_BYTES);
        try {
            if (!isShared) channel.leaseBuffersInPlaceOfShared(FRAME_BYTES);
        } catch (RuntimeException | Error failure) {
            channel.close(() -> {});
            throw failure;
        }
        return channel;
    }

    public UUID identity() {
        return context.self.identity;
    }

    /**
     * Begins to take calls from whoever has the returned address. Call this once.
     *
     * @param local the address at which plain {@code udp} and TCP are to wait, or null for the context's own
     */
    public PeerAddress openAddress(@Nullable InetAddress local) {
        List<Adapter> adapters = context.paths.adapters();
        if (local != null)
            adapters.replaceAll(
                    each -> contextState.adapters.followsPeers(each) ? contextState.adapters.udpAt(local) : each);
        givenAddress = local != null ? local : contextState.adapters.localAddress();
        try {
            listenForAddress();
        } catch (RdmaException failure) {
            if (adapters.stream().noneMatch(Adapter::hasUd)) {
                close();
                throw failure;
            }
        }
        address = describeAddress();
        return address;
    }

    /** Returns the address as of the last poll, since a port's address may change. Any thread may call this. */
    public PeerAddress address() {
        return Objects.requireNonNull(address);
    }

    private PeerAddress presentAddress() {
        try {
            if (isListening) listenForAddress();
        } catch (RdmaException _) {
            // The NIC's address has gone again. The next change brings another attempt.
        }
        return describeAddress();
    }

    private PeerAddress describeAddress() {
        List<DeviceAddress> addresses = context.paths.adapters().stream()
                .limit(PeerAddress.MAX_DEVICES)
                .map(adapter -> new DeviceAddress(
                        adapter.kind, adapter.hasUd() ? datagrams.on(adapter).address() : adapter.portAddress()))
                .toList();
        return new PeerAddress(
                identity(),
                contextState.platform.hostId(),
                addresses,
                addressAcceptor == null ? null : addressAcceptor.address());
    }

    /** A NIC without UD takes its handshakes by TCP, at its own address unless the context has been given another. */
    private void listenForAddress() {
        Optional<Adapter> withoutUd = context.paths.adapters().stream()
                .filter(adapter -> !adapter.hasUd())
                .findFirst();
        if (withoutUd.isEmpty() && !contextState.adapters.allowsTcp()) return;
        InetAddress given = Objects.requireNonNull(givenAddress);
        InetAddress local = withoutUd
                .filter(adapter ->
                        given.isLoopbackAddress() || adapter.firstGid().equals(Gid.of(given)))
                .map(adapter -> adapter.gid().toInetAddress())
                .orElse(given);
        HandshakeAcceptor old = addressAcceptor;
        if (old != null && old.address().getAddress().equals(local)) return;
        if (old != null) old.close();
        addressAcceptor = null;
        try {
            addressAcceptor = acceptAt(local);
        } catch (RdmaException failure) {
            if (local.equals(given) || !contextState.adapters.allowsTcp()) throw failure;
            addressAcceptor = acceptAt(given);
        }
    }

    private HandshakeAcceptor acceptAt(InetAddress local) {
        return new HandshakeAcceptor(context, new InetSocketAddress(local, 0), _ -> new InboundCall());
    }

    /** Takes calls by TCP too. Returns where, and throws {@link RdmaException} if it cannot. */
    public InetSocketAddress listen(InetSocketAddress local) {
        acceptors.add(new HandshakeAcceptor(context, local, _ -> new InboundCall()));
        return acceptors.getLast().address();
    }

    /** Closes the listener for which {@link #listen} has returned this address. Returns false if there is none. */
    public boolean closeListener(InetSocketAddress bound) {
        for (HandshakeAcceptor acceptor : acceptors) {
            if (!acceptor.address().equals(bound)) continue;
            acceptors.remove(acceptor);
            acceptor.close(HandshakeRefusal.CLOSING);
            return true;
        }
        return false;
    }

    /** The connect timeout runs from now. */
    public PeerDial newDial(PeerAddress address) {
        return newDial(address, false);
    }

    public PeerDial newDial(PeerAddress address, boolean isIndependent) {
        return new PeerDial(this, address, isIndependent);
    }

    /**
     * Finds out who listens there. Exactly one of the two actions follows, in a later poll, unless this is {@link
     * #shut} first.
     */
    public void identify(
            TcpTarget target,
            boolean isIndependent,
            Consumer<PeerDial> onIdentified,
            Consumer<RdmaException> onFailed) {
        var dial = new PeerDial(this, null, isIndependent);

        context.loop
                .newTimer(() -> {
                    if (allDials.contains(dial)) dial.identify(target, onIdentified, onFailed);
                })
                .start(0);
    }

    /** A queue pair can be its own peer, and needs no handshake for that. */
    void connectToSelf(ConnectionId id, Consumer<RdmaException> onFailed) {
        Adapter adapter = context.paths.adapters().stream()
                .filter(each -> !each.isIwarp())
                .findFirst()
                .orElseGet(contextState.adapters::tcpDevice);
        VerbsFrameChannel channel = null;
        try {
            channel = openChannel(adapter);
            if (adapter.kind == Adapter.Kind.TCP) channel.connectOver(new LoopbackStream());
            else channel.connect(channel.address());
        } catch (RdmaException failure) {
            if (channel != null) channel.close(() -> {});
            onFailed.accept(failure);
            return;
        }
        UUID nonce = contextState.platform.randomUuid();
        ChosenPath path = ChosenPath.of(adapter.toString(), List.of());
        owner.onEstablished(new EstablishedConnection(
                id, InetAddress.getLoopbackAddress(), channel, null, owner.fieldsFor(adapter), nonce, nonce, path));
    }

    /** Returns the connections that have been promised a place, and are not established yet. */
    public Set<ConnectionId> arriving() {
        return arriving.keySet();
    }

    public void cancelDial(ConnectionId id) {
        PeerDial dial = dials.get(id);
        if (dial != null) dial.cancel();
    }

    void forget(PeerDial dial) {
        dials.remove(dial.id(), dial);
        allDials.remove(dial);
    }

    void onEstablished(EstablishedConnection connection) {
        if (connection.socket() != null && !owner.keepsSocketOf(connection))
            connection.socket().close();
        cancelDial(connection.id());
        owner.onEstablished(connection);
    }

    /** Returns the work done. */
    public int poll() {
        return queues.poll();
    }

    /** Closes the listeners, and takes no new callers. This end can still connect to others. */
    public void stopListening() {
        isListening = false;
        datagrams.table.finishOrRefuseAll(HandshakeRefusal.CLOSING);
        if (addressAcceptor != null) addressAcceptor.finishOrRefuseAll(HandshakeRefusal.CLOSING);
        acceptors.forEach(acceptor -> acceptor.close(HandshakeRefusal.CLOSING));
    }

    /** Takes no new peers, and ends the calls that have yet to learn who their peer is. Other calls go on. */
    public void shut() {
        stopListening();
        allDials.stream()
                .filter(dial -> dial.id().peer().equals(HandshakeMessage.NOBODY))
                .toList()
                .forEach(PeerDial::cancel);
    }

    public void close() {
        shut();
        List.copyOf(allDials).forEach(PeerDial::cancel);
        if (addressAcceptor != null) addressAcceptor.close();
        context.loop.close();
        closeQueues();
    }

    private void closeQueues() {
        stopFollowingPorts.run();
        datagrams.close();
        queues.close();
    }

    /** The owner of one inbound handshake. */
    private final class InboundCall implements ConnectionOwner {
        private @Nullable ConnectionId admitted;

        @Override
        public boolean mayProceed(ConnectionId id) {
            if (admitted != null) return true;
            String objection = isListening ? owner.whyNoRoomFor(id) : HandshakeRefusal.CLOSING.reason();
            if (objection != null) throw new NotAcceptingException(objection);
            PeerDial dial = dials.get(id);
            if (dial != null && dial.connection.isOffering()) {
                if (identity().compareTo(id.peer()) < 0) return false;
                dial.connection.standBack();
            }
            admitted = id;
            arriving.merge(id, 1, Integer::sum);
            return true;
        }

        @Override
        public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel channel) {
            return owner.fieldsFor(Objects.requireNonNull(channel).adapter());
        }

        @Override
        public void onEstablished(EstablishedConnection connection) {
            leave();
            PeerConnector.this.onEstablished(connection);
        }

        @Override
        public void onFailed(RdmaException failure) {
            leave();
        }

        private void leave() {
            if (admitted != null) arriving.computeIfPresent(admitted, (_, count) -> count == 1 ? null : count - 1);
        }
    }
}

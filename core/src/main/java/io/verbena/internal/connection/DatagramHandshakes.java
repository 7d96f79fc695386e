package io.verbena.internal.connection;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.internal.channel.DatagramQueuePair;
import io.verbena.internal.channel.DeviceQueues;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Sockets;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Carries an endpoint's handshakes by datagram, over one UD queue pair on each device. */
final class DatagramHandshakes implements DatagramQueuePair.Receiver {
    static final int DEPTH = 64;

    private static final int LOCKED_MEMORY_PART = 32;
    private static final int QUEUE_KEY = 0x5652_424E;

    /** Small enough for any Ethernet, so that it is the probe which finds a path that drops full packets. */
    private static final int MAX_MESSAGE_BYTES = 1024;

    private static final List<Duration> LAST_MESSAGE_REPEATS =
            List.of(Duration.ofMillis(20), Duration.ofMillis(200), Duration.ofSeconds(1));

    final HandshakeBacklog table;

    /** Runs when one of the queue pairs has got another number. */
    Runnable onAddressChanged = () -> {};

    private final HandshakeContext context;
    private final ContextState contextState;
    private final Function<Adapter, DeviceQueues> queues;
    private final Function<Adapter, QueuePairOptions.Builder> options;
    private final Supplier<ConnectionOwner> owners;

    private final Map<Adapter, DatagramQueuePair> pairs = new LinkedHashMap<>();
    private final Map<UUID, Link> linksByCallerNonce = new HashMap<>();

    /** A peer's UD queue pair, and the route to it. */
    private record Target(DatagramQueuePair from, Route route, int queuePairNumber, int mtu) {}

    DatagramHandshakes(
            HandshakeContext context,
            Function<Adapter, DeviceQueues> queues,
            Function<Adapter, QueuePairOptions.Builder> options,
            Supplier<ConnectionOwner> owners) {
        this.context = context;
        this.contextState = Objects.requireNonNull(context.paths.contextState());
        this.queues = queues;
        this.options = options;
        this.owners = owners;
        this.table = new HandshakeBacklog(context);
    }

    /** Throws {@link RdmaException} if the device has none to give. */
    DatagramQueuePair on(Adapter adapter) {
        return pairs.computeIfAbsent(adapter, _ -> {
            DeviceQueues device = queues.apply(adapter);
            int slots = adapter.fitLocked(2 * DEPTH, adapter.path().port().mtu().bytes(), LOCKED_MEMORY_PART);
            int depth = Math.max(1, device.fit(slots, Limit.QUEUE_DEPTH) / 2);
            return new DatagramQueuePair(device, options.apply(adapter).queueKey(QUEUE_KEY), depth, this);
        });
    }

    /** Returns a link that greets the peer on each of its devices, and then keeps to the one that answers first. */
    HandshakeLink linkTo(PeerAddress peer, OutboundHandshake caller) {
        var link = new Link(caller, caller.handshake().callerNonce(), peer.devices());
        List<Target> failedLately = new ArrayList<>();
        boolean isOtherHost = contextState.platform.isOtherHost(peer.hostId());
        for (PathCandidate path : PathCandidate.list(context.paths.adapters(), peer.kinds(), isOtherHost)) {
            try {
                if (path.obstacle() != null) throw new IllegalArgumentException(path.obstacle());
                DeviceAddress device = peer.devices().get(path.peerIndex());
                if (!hasUdAtBothEnds(path, peer))
                    throw new IllegalArgumentException("one end has no UD queue pairs; connect by host and port");
                QueuePairAddress address = device.queuePair();
                Adapter adapter = device.reachFrom(path.adapter(), peer.hostId(), null, contextState);
                DatagramQueuePair from = on(adapter);
                var target = new Target(
                        from,
                        from.routeTo(address),
                        address.number(),
                        address.mtu().bytes());
                (contextState.failedPaths.recall(adapter, address.gid()).isEmpty() ? link.targets : failedLately)
                        .add(target);
            } catch (RdmaException | IllegalArgumentException failure) {
                link.obstacles.add(path.adapter() + ": " + failure.getMessage());
            }
        }
        link.targets.addAll(failedLately);
        return link;
    }

    /** Returns whether the peer has a device that this end prefers to TCP, and that a datagram might reach. */
    boolean hasPathBeforeTcp(PeerAddress peer) {
        boolean isOtherHost = contextState.platform.isOtherHost(peer.hostId());
        boolean takesUdpFirst = context.paths.tcp() != AvailablePaths.Tcp.BEFORE_UDP;
        return PathCandidate.list(context.paths.adapters(), peer.kinds(), isOtherHost).stream()
                .anyMatch(path ->
                        path.obstacle() == null && hasUdAtBothEnds(path, peer) && (takesUdpFirst || !path.usesUdp()));
    }

    private static boolean hasUdAtBothEnds(PathCandidate path, PeerAddress peer) {
        return path.adapter().hasUd() && peer.devices().get(path.peerIndex()).takesDatagrams();
    }

    /** Returns whether some device of either end has no UD. */
    boolean lacksUdFor(PeerAddress peer) {
        return !context.paths.adapters().stream().allMatch(Adapter::hasUd)
                || !peer.devices().stream().allMatch(DeviceAddress::takesDatagrams);
    }

    @Override
    public void onReplaced(DatagramQueuePair pair) {
        onAddressChanged.run();
    }

    @Override
    public void onDatagram(DatagramQueuePair pair, Completion datagram, long offset, int length) {
        HandshakeMessage.Received received =
                context.self.read(pair.memory.asSlice(offset, length).toArray(JAVA_BYTE));
        if (received == null) {
            context.malformed++;
        } else if (!received.message().to().equals(context.self.identity)) {
            context.misdirected++;
        } else {
            Target sender = senderOf(pair, datagram, length);
            if (sender != null) dispatch(received, sender);
        }
    }

    /** The sender's MTU is not known, but is at least as large as what it has sent. */
    private @Nullable Target senderOf(DatagramQueuePair pair, Completion datagram, int length) {
        try {
            int mtu = Math.max(Mtu.MTU_256.bytes(), length);
            return new Target(pair, pair.routeToSender(datagram), datagram.sourceQueuePairNumber(), mtu);
        } catch (RdmaException | IllegalArgumentException _) {
            context.unsent++;
            return null;
        }
    }

    private void dispatch(HandshakeMessage.Received received, Target sender) {
        HandshakeMessage message = received.message();
        Link link = linksByCallerNonce.get(message.callerNonce());
        if (link == null && message.step() == HandshakeMessage.Step.HELLO) {
            if (!table.makeRoom()) {
                context.deferred++;
                return;
            }
            var listener = new InboundHandshake(context, owners.get(), table);
            link = new Link(listener, message.callerNonce(), List.of());
            listener.link = link;
        }
        HandshakeAuthenticator known = link == null ? null : link.pending.handshake;
        // An offer is of a forgotten handshake too if a late hello has begun that anew.
        if (message.step() == HandshakeMessage.Step.OFFER
                && (known == null || !known.listenerNonce().equals(message.listenerNonce())))
            send(sender, context.self.refuse(message, HandshakeRefusal.FORGOTTEN));
        else if (link != null) link.onMessage(received, sender);
    }

    /** Returns why the datagram could not be sent, or null. */
    private @Nullable String send(Target target, byte[] datagram) {
        try {
            target.from.send(datagram, target.route, target.queuePairNumber);
            return null;
        } catch (RdmaException | IllegalArgumentException failure) {
            context.unsent++;
            return target.from.queues.adapter + ": " + failure.getMessage();
        }
    }

    void close() {
        pairs.values().forEach(DatagramQueuePair::close);
    }

    private final class Link implements HandshakeLink {
        final HandshakeStateMachine pending;
        final List<Target> targets = new ArrayList<>();
        final Set<String> obstacles = new LinkedHashSet<>(context.paths.unusable());
        private final UUID callerNonce;
        private final List<DeviceAddress> peerDevices;
        private boolean hasSent;
        private boolean hasHeard;

        Link(HandshakeStateMachine pending, UUID callerNonce, List<DeviceAddress> peerDevices) {
            this.pending = pending;
            this.callerNonce = callerNonce;
            this.peerDevices = peerDevices;
            linksByCallerNonce.put(callerNonce, this);
        }

        /** A listener answers by the path of each question. A caller keeps to the path of the first answer. */
        void onMessage(HandshakeMessage.Received received, Target sender) {
            if (!hasHeard || pending instanceof InboundHandshake) {
                int mtu = targets.stream().mapToInt(Target::mtu).min().orElse(0);
                targets.clear();
                targets.add(new Target(sender.from, sender.route, sender.queuePairNumber, Math.max(mtu, sender.mtu)));
            }
            hasHeard = true;
            pending.onMessage(received);
        }

        /** The first hello goes only by the best path, which mostly answers. */
        @Override
        public void send(byte[] message) {
            for (Iterator<Target> each = targets.iterator(); each.hasNext(); ) {
                String failure = DatagramHandshakes.this.send(each.next(), message);
                if (failure == null && !hasSent) break;
                if (failure == null || hasHeard) continue;
                obstacles.add(failure);
                each.remove();
            }
            hasSent = true;
        }

        /** A listener keeps a place for a caller that has made an offer, so that caller's goodbye must not get lost. */
        @Override
        public void sendLast(byte[] message) {
            send(message);
            if (pending instanceof InboundHandshake || pending.round == 0) return;
            for (Duration delay : LAST_MESSAGE_REPEATS)
                context.loop.newTimer(() -> send(message)).start(delay);
        }

        @Override
        public void poll() {
            if (targets.isEmpty()) pending.onLinkFailed(new IOException(String.join("; ", obstacles)));
        }

        @Override
        public int maxMessageBytes() {
            Target target = targets.getFirst();
            return Math.min(MAX_MESSAGE_BYTES, Math.min(target.from.mtu, target.mtu));
        }

        @Override
        public Sockets.@Nullable Channel socket() {
            return null;
        }

        @Override
        public @Nullable InetAddress peerAddress(Adapter.Kind peerKind) {
            return peerDevices.stream()
                    .filter(device -> device.kind() == peerKind)
                    .map(DeviceAddress::ipAddress)
                    .findFirst()
                    .orElse(null);
        }

        @Override
        public void detach() {
            linksByCallerNonce.remove(callerNonce, this);
        }
    }
}

package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One endpoint's docks, and its connecting. One thread at a time. */
public final class Connector {
    public static final CounterSchema<Connector> COUNTERS = HandshakeCounters.COUNTERS
            .<Connector>within(it -> it.tally)
            .level("handshakes.unconfirmed", it -> it.reception.unconfirmed());

    /** The first field of a handshake's terms that is the owner's. */
    public static final int FIRST_OWN_TERM = 16;

    /** Who gets the connections. */
    public interface Owner {
        /** What peers are told. */
        HandshakeFields terms(DeviceQueues dock);

        @Nullable
        String whyNoRoomFor(UUID peer);

        /** Returns who listens to it from now on. A peer that has a connection already has given that up. */
        RcConnection.Listener onEstablished(EstablishedConnection established);
    }

    public record Settings(LocalIdentity.Service service, int maxPeers, int receiveDepth, int connectServiceLevel) {}

    public final EventLoop loop;
    public final LocalIdentity self;
    public final AddressExchange directory = new AddressExchange(this);

    final ContextState contextState;
    final ContextOptions options;
    final Settings settings;
    final Owner owner;
    final HandshakeCounters tally = new HandshakeCounters();
    final InboundHandshakes reception = new InboundHandshakes(this);

    private final Map<UUID, PathSelector> dials = new LinkedHashMap<>();
    private final List<String> problems;
    private final List<DeviceQueues> firstDocks;
    private DeviceQueues[] docks = {};

    /** Throws {@link RdmaException} if a named device cannot be used, or under {@code auto} none can. */
    public Connector(Context context, EventLoop loop, Settings settings, Owner owner) {
        this.contextState = InternalAccess.contextState(context);
        this.options = context.options();
        this.loop = loop;
        this.settings = settings;
        this.owner = owner;
        this.self = new LocalIdentity(settings.service, contextState.platform, options);
        try {
            this.problems =
                    contextState.adapters.setUpEach(contextState.adapters.initial(), options.device(), this::dockOn);
        } catch (RdmaException failure) {
            Arrays.stream(docks).forEach(DeviceQueues::close);
            throw failure;
        }
        this.firstDocks = List.of(docks);
    }

    DeviceQueues dockOn(Adapter adapter) {
        for (DeviceQueues dock : docks) {
            if (dock.adapter.equals(adapter)) return dock;
        }
        var dock = new DeviceQueues(this, adapter);
        docks = Arrays.copyOf(docks, docks.length + 1);
        docks[docks.length - 1] = dock;
        return dock;
    }

    List<Adapter> adapters() {
        return firstDocks.stream().map(dock -> dock.adapter).toList();
    }

    /** Why some devices are not used at all. */
    List<String> problems() {
        return problems;
    }

    public PeerAddress address() {
        return addressOf(firstDocks);
    }

    /** For a peer that has come to {@code local} by TCP, where plain {@code udp} then waits for it. */
    public PeerAddress addressAt(InetAddress local) {
        List<DeviceQueues> offered = new ArrayList<>();
        for (DeviceQueues dock : firstDocks) {
            try {
                offered.add(
                        contextState.adapters.followsPeers(dock.adapter)
                                ? dockOn(contextState.adapters.udpAt(local))
                                : dock);
            } catch (RdmaException failure) {
                if (firstDocks.size() == 1) throw failure;
            }
        }
        return addressOf(offered);
    }

    private PeerAddress addressOf(List<DeviceQueues> offered) {
        return new PeerAddress(
                self.identity,
                contextState.platform.place(),
                offered.stream()
                        .limit(PeerAddress.MAX_DOORS)
                        .map(dock -> new PeerAddress.Door(dock.adapter.kind, dock.welcome.address()))
                        .toList());
    }

    /** Ends in {@link Owner#onEstablished} or in {@code onFailed}, perhaps within this call, unless it is cancelled. */
    public void dial(PeerAddress address, long timeoutNanos, Consumer<RdmaException> onFailed) {
        if (address.identity().equals(self.identity)) {
            loopBack(onFailed);
            return;
        }
        var dial = new PathSelector(this, address, timeoutNanos, onFailed);
        dials.put(dial.peer, dial);
        dial.decide();
    }

    /** A queue pair can be its own peer, and needs no handshake for that. */
    private void loopBack(Consumer<RdmaException> onFailed) {
        DeviceQueues dock = firstDocks.getFirst();
        RcConnection connection = null;
        try {
            connection = new RcConnection(this, dock, RcConnection.NOBODY);
            connection.connect(connection.address());
        } catch (RdmaException failure) {
            if (connection != null) connection.close();
            onFailed.accept(failure);
            return;
        }
        ChosenPath path = ChosenPath.of(dock.adapter.toString(), List.of());
        establish(new EstablishedConnection(
                self.identity,
                connection,
                owner.terms(dock),
                contextState.platform.random().nextLong(),
                path));
    }

    /** The callers that have been let in, and are not established yet. */
    public Stream<UUID> arriving() {
        return reception.arriving();
    }

    public void cancelDial(UUID peer) {
        PathSelector dial = dials.get(peer);
        if (dial != null) dial.cancel();
    }

    void forget(PathSelector dial) {
        dials.remove(dial.peer, dial);
    }

    /** Whether a peer's confirmation may go ahead. If this end has confirmed too, the lower identity's call wins. */
    boolean makeWayFor(UUID peer) {
        PathSelector dial = dials.get(peer);
        if (dial == null || !dial.isProbing()) return true;
        if (self.identity.compareTo(peer) < 0) return false;
        dial.standBack();
        return true;
    }

    RcConnection.Listener establish(EstablishedConnection established) {
        cancelDial(established.peer());
        RcConnection.Listener listener = owner.onEstablished(established);
        established.connection().handTo(listener);
        return listener;
    }

    /** Returns the work done. */
    public int poll() {
        boolean isTick = loop.isTickDue();
        int work = 0;
        for (DeviceQueues dock : docks) {
            if (isTick || dock.isPolled) work += dock.poll();
        }
        return isTick ? work + tick() : work;
    }

    /** A poll of {@code udp} is a system call, so a quiet device is left to the ticks while another has traffic. */
    private int tick() {
        boolean isAnyBusy = false;
        for (DeviceQueues dock : docks) isAnyBusy |= dock.isBusy;
        for (DeviceQueues dock : docks) {
            dock.isPolled = dock.isBusy || !dock.isDrained() || (!isAnyBusy && dock.hasConnections());
            dock.isBusy = false;
        }
        return loop.tick();
    }

    /** Closes the listeners, and takes no new callers. This end can still connect to others. */
    public void stopListening() {
        directory.stopListening();
        reception.shut();
    }

    /** Takes no new peers, and ends the fetches of addresses. Dials go on. */
    public void shut() {
        directory.close();
        reception.shut();
    }

    public void close() {
        directory.close();
        loop.close();
        for (DeviceQueues dock : docks) dock.close();
    }
}

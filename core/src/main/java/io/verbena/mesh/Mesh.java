package io.verbena.mesh;

import io.verbena.base.RdmaException;
import io.verbena.link.Insides;
import io.verbena.link.Loop;
import io.verbena.link.Party;
import io.verbena.link.Terms;
import io.verbena.site.Adapter;
import io.verbena.site.Sheet;
import io.verbena.site.Site;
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
public final class Mesh {
    public static final Sheet<Mesh> COUNTERS = Tally.COUNTERS
            .<Mesh>within(it -> it.tally)
            .level("handshakes.unconfirmed", it -> it.reception.unconfirmed());

    /** The first field of a handshake's terms that is the owner's. */
    public static final int FIRST_OWN_TERM = 16;

    /** Who gets the connections. */
    public interface Owner {
        /** What peers are told. */
        Terms terms(Dock dock);

        @Nullable
        String whyNoRoomFor(UUID peer);

        /** Returns who listens to it from now on. A peer that has a connection already has given that up. */
        Connection.Listener onEstablished(Established established);
    }

    public record Settings(Party.Service service, int maxPeers, int receiveDepth, int connectServiceLevel) {}

    public final Loop loop;
    public final Party self;
    public final Directory directory = new Directory(this);

    final Site site;
    final ContextOptions options;
    final Settings settings;
    final Owner owner;
    final Tally tally = new Tally();
    final Reception reception = new Reception(this);

    private final Map<UUID, Dial> dials = new LinkedHashMap<>();
    private final List<String> problems;
    private final List<Dock> firstDocks;
    private Dock[] docks = {};

    /** Throws {@link RdmaException} if a named device cannot be used, or under {@code auto} none can. */
    public Mesh(Context context, Loop loop, Settings settings, Owner owner) {
        this.site = Insides.site(context);
        this.options = context.options();
        this.loop = loop;
        this.settings = settings;
        this.owner = owner;
        this.self = new Party(settings.service, site.world, options);
        try {
            this.problems = site.adapters.setUpEach(site.adapters.initial(), options.device(), this::dockOn);
        } catch (RdmaException failure) {
            Arrays.stream(docks).forEach(Dock::close);
            throw failure;
        }
        this.firstDocks = List.of(docks);
    }

    Dock dockOn(Adapter adapter) {
        for (Dock dock : docks) {
            if (dock.adapter.equals(adapter)) return dock;
        }
        var dock = new Dock(this, adapter);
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

    public Address address() {
        return addressOf(firstDocks);
    }

    /** For a peer that has come to {@code local} by TCP, where plain {@code udp} then waits for it. */
    public Address addressAt(InetAddress local) {
        List<Dock> offered = new ArrayList<>();
        for (Dock dock : firstDocks) {
            try {
                offered.add(site.adapters.followsPeers(dock.adapter) ? dockOn(site.adapters.udpAt(local)) : dock);
            } catch (RdmaException failure) {
                if (firstDocks.size() == 1) throw failure;
            }
        }
        return addressOf(offered);
    }

    private Address addressOf(List<Dock> offered) {
        return new Address(
                self.identity,
                site.world.place(),
                offered.stream()
                        .limit(Address.MOST_DOORS)
                        .map(dock -> new Address.Door(dock.adapter.kind, dock.welcome.address()))
                        .toList());
    }

    /** Ends in {@link Owner#onEstablished} or in {@code onFailed}, perhaps within this call, unless it is cancelled. */
    public void dial(Address address, long timeoutNanos, Consumer<RdmaException> onFailed) {
        if (address.identity().equals(self.identity)) {
            loopBack(onFailed);
            return;
        }
        var dial = new Dial(this, address, timeoutNanos, onFailed);
        dials.put(dial.peer, dial);
        dial.decide();
    }

    /** A queue pair can be its own peer, and needs no handshake for that. */
    private void loopBack(Consumer<RdmaException> onFailed) {
        Dock dock = firstDocks.getFirst();
        Connection connection = null;
        try {
            connection = new Connection(this, dock, Connection.NOBODY);
            connection.connect(connection.address());
        } catch (RdmaException failure) {
            if (connection != null) connection.close();
            onFailed.accept(failure);
            return;
        }
        ChosenPath path = ChosenPath.of(dock.adapter.toString(), List.of());
        establish(new Established(
                self.identity,
                connection,
                owner.terms(dock),
                site.world.random().nextLong(),
                path));
    }

    /** The callers that have been let in, and are not established yet. */
    public Stream<UUID> arriving() {
        return reception.arriving();
    }

    public void cancelDial(UUID peer) {
        Dial dial = dials.get(peer);
        if (dial != null) dial.cancel();
    }

    void forget(Dial dial) {
        dials.remove(dial.peer, dial);
    }

    /** Whether a peer's confirmation may go ahead. If this end has confirmed too, the lower identity's call wins. */
    boolean makeWayFor(UUID peer) {
        Dial dial = dials.get(peer);
        if (dial == null || !dial.isProbing()) return true;
        if (self.identity.compareTo(peer) < 0) return false;
        dial.standBack();
        return true;
    }

    Connection.Listener establish(Established established) {
        cancelDial(established.peer());
        Connection.Listener listener = owner.onEstablished(established);
        established.connection().handTo(listener);
        return listener;
    }

    /** Returns the work done. */
    public int poll() {
        boolean isTick = loop.isTickDue();
        int work = 0;
        for (Dock dock : docks) {
            if (isTick || dock.isPolled) work += dock.poll();
        }
        return isTick ? work + tick() : work;
    }

    /** A poll of {@code udp} is a system call, so a quiet device is left to the ticks while another has traffic. */
    private int tick() {
        boolean isAnyBusy = false;
        for (Dock dock : docks) isAnyBusy |= dock.isBusy;
        for (Dock dock : docks) {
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
        for (Dock dock : docks) dock.close();
    }
}

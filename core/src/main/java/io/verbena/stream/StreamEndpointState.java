package io.verbena.stream;

import io.verbena.internal.connection.LocalIdentity;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.provider.spi.FlightEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the streams of one endpoint share. */
final class StreamEndpointState {
    static final CounterSchema<StreamEndpointState> COUNTERS = CounterSchema.<StreamEndpointState>empty()
            .count("streams.rdma", it -> it.onRdma)
            .count("streams.tcp", it -> it.onTcp)
            .count("streams.failed", it -> it.failed)
            .count("handshakes.turned_away", it -> it.turnedAway)
            .level("queue_pairs.prepared", it -> it.stations.preparedCount());

    final ContextState contextState;
    final ContextOptions contextOptions;
    final StreamOptions options;
    final PollGuard pollGuard;
    final EventLoop loop;
    final ReadyList readyList;
    final LocalIdentity party;
    final PreparedQueuePairs stations;
    final BusyPolledSockets busySockets = new BusyPolledSockets();
    final InProcessReceipts inProcessReceipts;
    final Set<LingeringSocket> lingering = new LinkedHashSet<>();

    /** Those that have a connection, unread bytes or an event to come. */
    final Set<StreamSocket> sockets = new LinkedHashSet<>();

    final DeliveryFailures deliveryFailures = new DeliveryFailures();

    /** Whether the handlers are the user's, so that telling one of a failure tells the user. */
    boolean hasUserHandlers;

    long onRdma;
    long onTcp;
    long failed;
    long turnedAway;

    private final CounterTotals<StreamCounters> traffic;
    private final CounterTotals<StreamEndpointState> endpoints;
    private final EventLoop.Timer keepAlive;
    private final long keepAliveNanos;

    StreamEndpointState(Context context, PollGuard pollGuard, StreamOptions options) {
        this.pollGuard = pollGuard;
        this.readyList = pollGuard.readyList;
        this.contextState = pollGuard.contextState;
        this.contextOptions = context.options();
        this.options = options;
        this.loop = pollGuard.loop;
        this.party = new LocalIdentity(LocalIdentity.Service.STREAM, contextState.platform, contextOptions);
        this.stations = new PreparedQueuePairs(loop, options, contextOptions);
        this.inProcessReceipts = new InProcessReceipts(loop);
        this.keepAlive = loop.newTimer(this::keepAlive);
        this.keepAliveNanos = Math.min(
                        contextOptions.peerTimeout().toNanos(),
                        options.keepAliveInterval().toNanos())
                / 2;
        this.traffic = contextState.counterRegistry.totalsOf("stream", StreamCounters.COUNTERS);
        this.endpoints = contextState.counterRegistry.totalsOf("stream", COUNTERS);
        adapters(false).forEach(stations::stock);
        endpoints.add(this);
    }

    void add(StreamSocket socket) {
        sockets.add(socket);
        traffic.add(socket.tally);
    }

    void remove(StreamSocket socket) {
        sockets.remove(socket);
        traffic.remove(socket.tally);
    }

    /** The devices to try, best first. Under {@code auto}, TCP takes the place of {@code udp} unless the peer insists. */
    List<Adapter> adapters(boolean peerInsists) {
        return contextState.adapters.all().stream()
                .filter(adapter -> peerInsists || adapter.kind != Adapter.Kind.UDP || !isAuto())
                .toList();
    }

    boolean isAuto() {
        return contextOptions.device().equals(Adapters.AUTO);
    }

    boolean mayUseTcp() {
        return contextState.adapters.allowsTcp();
    }

    /** @param peer null unless it had connected */
    void onFailed(@Nullable InetSocketAddress peer, IOException cause) {
        failed++;
        FlightEvents.failed("stream", peer == null ? "" : StreamErrors.nameOf(peer), cause);
    }

    void onConnected(boolean isRdma, InetSocketAddress peer, ChosenPath path) {
        FlightEvents.connected("stream", StreamErrors.nameOf(peer), path.device(), path.passedOver());
        if (isRdma) onRdma++;
        else onTcp++;
        if (!keepAlive.isRunning()) keepAlive.start(keepAliveNanos);
    }

    private void keepAlive() {
        long now = loop.now();
        for (StreamSocket socket : sockets) socket.keepAlive(now);
        if (!sockets.isEmpty()) keepAlive.start(keepAliveNanos);
    }

    void close() {
        stations.close();
        loop.close();
        sockets.forEach(socket -> traffic.remove(socket.tally));
        endpoints.remove(this);
    }
}

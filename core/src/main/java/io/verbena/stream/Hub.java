package io.verbena.stream;

import io.verbena.base.Counters;
import io.verbena.link.Insides;
import io.verbena.link.Loop;
import io.verbena.link.Party;
import io.verbena.site.Adapter;
import io.verbena.site.Adapters;
import io.verbena.site.Site;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.function.LongSupplier;

/** What the streams of one endpoint share. */
final class Hub {
    final Site site;
    final ContextOptions shared;
    final StreamOptions options;
    final Loop loop;
    final Party party;
    final Stations stations;
    final BusySockets busySockets = new BusySockets();
    final Set<Linger> lingering = new LinkedHashSet<>();

    /** Those that have a connection, unread bytes or an event to come. */
    final Set<StreamSocket> sockets = new LinkedHashSet<>();

    /** Those with events. */
    final Queue<StreamSocket> agenda = new ArrayDeque<>();

    long onRdma;
    long onTcp;
    long failed;
    long turnedAway;

    private final Loop.Timer keepAlive;
    private final long keepAliveNanos;

    Hub(Context context, StreamOptions options) {
        this.site = Insides.site(context);
        this.shared = context.options();
        this.options = options;
        site.checkOpen();
        this.loop = new Loop(site.world);
        this.party = new Party(Party.Service.STREAM, site.world, shared);
        this.stations = new Stations(loop, options, shared);
        this.keepAlive = loop.newTimer(this::keepAlive);
        this.keepAliveNanos = Math.min(
                        shared.peerTimeout().toNanos(),
                        options.keepAliveInterval().toNanos())
                / 2;
        adapters(false).forEach(stations::stock);
    }

    /** The devices to try, best first. Under {@code auto}, TCP takes the place of {@code udp} unless the peer insists. */
    List<Adapter> adapters(boolean peerInsists) {
        return site.adapters.all().stream()
                .filter(adapter -> peerInsists || adapter.kind != Adapter.Kind.UDP || !isAuto())
                .toList();
    }

    boolean isAuto() {
        return shared.device().equals(Adapters.AUTO);
    }

    boolean mayUseTcp() {
        return site.adapters.allowsTcp();
    }

    void onConnected(boolean isRdma) {
        if (isRdma) onRdma++;
        else onTcp++;
        if (!keepAlive.isRunning()) keepAlive.start(keepAliveNanos);
    }

    private void keepAlive() {
        long now = loop.now();
        for (StreamSocket socket : sockets) socket.keepAlive(now);
        if (!sockets.isEmpty()) keepAlive.start(keepAliveNanos);
    }

    Counters counters() {
        return Counters.of(Map.<String, LongSupplier>of(
                "streams.rdma", () -> onRdma,
                "streams.tcp", () -> onTcp,
                "streams.failed", () -> failed,
                "handshakes.turned_away", () -> turnedAway,
                "queue_pairs.prepared", stations::preparedCount));
    }
}

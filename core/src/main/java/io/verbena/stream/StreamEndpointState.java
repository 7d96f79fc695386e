package io.verbena.stream;

import io.verbena.internal.connection.AvailablePaths;
import io.verbena.internal.connection.HandshakeContext;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.connection.KeepAlive;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.provider.spi.FlightRecorderEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the streams of one endpoint share. */
final class StreamEndpointState {
    static final CounterSchema<StreamEndpointState> COUNTERS = CounterSchema.<StreamEndpointState>empty()
            .count("streams.rdma", "Streams that connected on shm, a NIC or udp", it -> it.onRdma)
            .count("streams.tcp", "Streams that connected on plain TCP", it -> it.onTcp)
            .count("streams.failed", "Streams that broke, or could not be made", it -> it.failed)
            .count(
                    "handshakes.turned_away",
                    "Callers that were silent, foreign or refused, or went away",
                    it -> it.turnedAway)
            .level(
                    "queue_pairs.prepared",
                    "Queue pairs kept ready for new streams",
                    it -> it.queuePairs.preparedCount());

    final ContextState contextState;
    final ContextOptions contextOptions;
    final StreamOptions options;
    final PollGuard pollGuard;
    final EventLoop loop;
    final ReadyList readyList;
    final HandshakeContext handshakes;
    final PreparedQueuePairs queuePairs;
    final BusyPolledSockets busySockets = new BusyPolledSockets();
    final InProcessDeliveryCheck inProcessDeliveryCheck;
    final ServerDiscovery discovery;
    final ListenerAdvertiser advertiser;
    final Set<LingeringSocket> lingering = new LinkedHashSet<>();

    /** The streams that have a connection, unread bytes or an undelivered event. */
    final Set<StreamSocket> sockets = new LinkedHashSet<>();

    final DeliveryFailures deliveryFailures = new DeliveryFailures();

    /** Whether the handlers are the user's and not the blocking layer's, so that a failure told to one is reported. */
    boolean hasUserHandlers;

    long onRdma;
    long onTcp;
    long failed;
    long turnedAway;

    private final CounterTotals<StreamCounters> traffic;
    private final CounterTotals<StreamEndpointState> endpoints;
    private final KeepAlive keepAlive;

    StreamEndpointState(Context context, PollGuard pollGuard, StreamOptions options) {
        this.pollGuard = pollGuard;
        this.readyList = pollGuard.readyList;
        this.contextState = pollGuard.contextState;
        this.contextOptions = context.options();
        this.options = options;
        this.loop = pollGuard.loop;
        this.queuePairs = new PreparedQueuePairs(contextState, loop, options, contextOptions);
        Adapters adapters = contextState.adapters;
        this.handshakes = new HandshakeContext(
                loop,
                new HandshakeCredentials(HandshakeCredentials.Service.STREAM, contextState.platform, contextOptions),
                new AvailablePaths(
                        AvailablePaths.Tcp.of(adapters),
                        adapters.devices(),
                        adapters.problems(),
                        adapter -> queuePairs.take(adapter, false),
                        null,
                        contextState),
                contextOptions.connectTimeout());
        this.inProcessDeliveryCheck = new InProcessDeliveryCheck(loop);
        this.discovery = new ServerDiscovery(loop, contextState.platform);
        this.advertiser = new ListenerAdvertiser(contextState.platform);
        // One timer serves all streams, so that idle ones wake the thread together.
        Duration silence = Collections.min(List.of(
                contextOptions.peerTimeout(), options.keepAliveInterval().multipliedBy(2)));
        this.keepAlive = new KeepAlive(loop, contextState.platform.random(), silence, this::keepAlive);
        this.traffic = contextState.counterRegistry.totalsOf("stream", StreamCounters.COUNTERS);
        this.endpoints = contextState.counterRegistry.totalsOf("stream", COUNTERS);
        adapters.devices().stream()
                .filter(adapter -> adapter.kind != Adapter.Kind.UDP || !isAuto())
                .forEach(queuePairs::prepareOn);
        endpoints.add(this);
    }

    void add(StreamSocket socket) {
        sockets.add(socket);
        traffic.add(socket.counters);
    }

    void remove(StreamSocket socket) {
        sockets.remove(socket);
        traffic.remove(socket.counters);
    }

    boolean isAuto() {
        return contextState.adapters.isAuto();
    }

    boolean mayUseTcp() {
        return contextState.adapters.allowsTcp();
    }

    String whyNotTcp() {
        return "The device '%s' was named, so TCP is not taken; add ',tcp' to it, or use auto"
                .formatted(contextOptions.device());
    }

    /** Counts a failed stream. The peer is null if the stream had not connected. */
    void onFailed(@Nullable InetSocketAddress peer, IOException cause) {
        failed++;
        FlightRecorderEvents.failed("stream", peer == null ? "" : StreamErrors.nameOf(peer), cause);
    }

    void onConnected(boolean isRdma, InetSocketAddress peer, ChosenPath path) {
        FlightRecorderEvents.connected("stream", StreamErrors.nameOf(peer), path.device(), path.passedOver());
        contextState.adapters.unusedNics.onPathChosen(path.device(), path.passedOver());
        if (isRdma) onRdma++;
        else onTcp++;
        if (!keepAlive.isRunning()) keepAlive.start();
    }

    private void keepAlive() {
        long now = loop.now();
        for (StreamSocket socket : sockets) socket.keepAlive(now);
        if (sockets.isEmpty()) keepAlive.stop();
    }

    void close() {
        advertiser.close();
        discovery.close();
        queuePairs.close();
        loop.close();
        sockets.forEach(socket -> traffic.remove(socket.counters));
        endpoints.remove(this);
    }
}

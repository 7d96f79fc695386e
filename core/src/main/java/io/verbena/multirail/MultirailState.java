package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.DatagramQueuePair;
import io.verbena.internal.channel.DeviceQueueSet;
import io.verbena.internal.connection.AvailablePaths;
import io.verbena.internal.connection.HandshakeContext;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.EndpointAdapters;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.internal.util.LongMap;
import io.verbena.transport.Context;
import io.verbena.verbs.Completion;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** What all channels of an endpoint share: the devices, the event loop, the options and the table of channels. */
final class MultirailState implements DatagramQueuePair.Receiver {
    /** An endpoint counts as busy for this long after it has connected a channel, since more may be queued behind. */
    private static final long BUSY_NANOS = MILLISECONDS.toNanos(250);

    static final CounterSchema<MultirailState> COUNTERS = CounterSchema.<MultirailState>empty()
            .level("channels.current", "Channels that are connected or connecting", it -> it.channels.size())
            .level("queues.bytes", "Registered memory of the endpoint's queues", it -> it.queueMemory.bytes())
            .count("channels.opened", "Channels that were begun", it -> it.opened)
            .count("channels.failed", "Channels that broke, or could not be made", it -> it.failed)
            .count(
                    "handshakes.turned_away",
                    "Callers that were silent, foreign or refused, or went away",
                    it -> it.handshakes.turnedAway());

    final Context context;
    final ContextState contextState;
    final PollGuard pollGuard;
    final EventLoop loop;
    final ReadyList readyList;
    final HandshakeCredentials self;
    final HandshakeContext handshakes;
    final MultirailOptions options;
    final ChannelHandler handler;
    final QueueMemoryBudget queueMemory;
    final int firstSequence;
    final DeviceQueueSet queues;

    /** The context's usable devices. Plain {@code udp} may add one for each local address. */
    final EndpointAdapters adapters;

    /** The channels that have not ended, or are still telling their peers that they have. */
    final Set<Channel> channels = new LinkedHashSet<>();

    /** How many channels have not ended. */
    int liveChannels;

    long failed;
    long lastConnectedAt;

    private final CounterTotals<Channel> traffic;
    private final CounterTotals<MultirailState> endpoints;
    private final LongMap<Channel> byId = new LongMap<>();
    private final List<RailDevice> devices = new ArrayList<>();
    private final Runnable stopFollowingPorts;
    private long opened;

    /** Throws {@link RdmaException} if a named device cannot be used. */
    MultirailState(Context context, PollGuard pollGuard, MultirailOptions options, ChannelHandler handler) {
        this.context = context;
        this.pollGuard = pollGuard;
        this.readyList = pollGuard.readyList;
        this.contextState = pollGuard.contextState;
        this.loop = pollGuard.loop;
        this.self = new HandshakeCredentials(
                HandshakeCredentials.Service.MULTIRAIL, contextState.platform, context.options());
        this.handshakes = new HandshakeContext(
                loop,
                self,
                AvailablePaths.tcpOnly(contextState),
                context.options().connectTimeout());
        this.options = options;
        this.handler = handler;
        this.traffic = contextState.counterRegistry.totalsOf("multirail", Channel.SUMMABLE);
        this.endpoints = contextState.counterRegistry.totalsOf("multirail", COUNTERS);
        this.firstSequence = options.firstSequence()
                .orElseGet(() -> contextState.platform.random().nextInt() & MultirailProtocol.SEQUENCE_MASK);
        this.lastConnectedAt = loop.now() - BUSY_NANOS;
        this.queues = new DeviceQueueSet(contextState, loop, RailDevice.SIZES);
        this.queueMemory = new QueueMemoryBudget(
                contextState.arrivals,
                Math.clamp(contextState.adapters.devices().size(), 1, MultirailProtocol.MAX_DEVICES));
        this.adapters = new EndpointAdapters(
                contextState.adapters,
                Comparator.comparing(adapter -> adapter.kind != Adapter.Kind.NIC),
                this::addInitialDevice);
        this.stopFollowingPorts = contextState.adapters.onPortChanged(loop.newSignal(this::onPortChanged));
        try {
            adapters.update();
        } catch (RdmaException failure) {
            close();
            throw failure;
        }
        endpoints.add(this);
    }

    /** Each rail follows in a timer of its own, so that one poll need not make the control calls of all. */
    private void onPortChanged() {
        adapters.update();
        for (RailDevice device : devices) {
            if (!device.takeAddressChange()) continue;
            rails().filter(rail -> rail.device.equals(device))
                    .forEach(rail -> loop.newTimer(() -> {
                                if (!rail.channel.state().hasEnded()) rail.onAddressChanged();
                            })
                            .start(0));
        }
    }

    private Stream<Rail> rails() {
        return channels.stream().flatMap(channel -> channel.rails.all.stream());
    }

    @Override
    public void onReplaced(DatagramQueuePair pair) {
        rails().forEach(rail -> {
            if (rail.handshake.control() instanceof DatagramRailControl control
                    && control.pair().equals(pair)) control.onPairReplaced();
        });
    }

    /** Returns whether one of the devices has no UD, so that its rails are connected over TCP. */
    boolean needsSignalling() {
        return !adapters.usable.stream().allMatch(Adapter::hasUd);
    }

    private void addInitialDevice(Adapter adapter) {
        adapter.checkNotIwarp();
        if (adapters.usable.size() == MultirailProtocol.MAX_DEVICES)
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "Multirail uses up to " + MultirailProtocol.MAX_DEVICES
                            + " devices. Name those that it is to use.");
        deviceFor(adapter);
    }

    RailDevice deviceFor(Adapter adapter) {
        for (RailDevice device : devices) {
            if (device.adapter.equals(adapter)) return device;
        }
        devices.add(new RailDevice(this, adapter));
        return devices.getLast();
    }

    void checkRoom() {
        if (liveChannels < options.maxChannels()) return;
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "The endpoint has its limit of %d channels. Close some, or raise maxChannels"
                        .formatted(options.maxChannels()));
    }

    Channel newChannel(boolean isCaller, String peerName) {
        var channel = new Channel(this, isCaller, peerName);
        channels.add(channel);
        liveChannels++;
        opened++;
        traffic.add(channel);
        return channel;
    }

    /** Has the channel receive the datagrams that carry its id. Returns false if another channel has that id. */
    boolean tryRegister(Channel channel) {
        return byId.add(channel.id, channel);
    }

    void remove(Channel channel) {
        if (!channels.contains(channel)) return;
        channel.rails.close();
        channels.remove(channel);
        traffic.remove(channel);
        if (channel.equals(byId.get(channel.id))) byId.remove(channel.id);
    }

    @Override
    public void onDatagram(DatagramQueuePair control, Completion datagram, long at, int length) {
        MemorySegment memory = control.memory;
        if (length < MultirailProtocol.HEADER_BYTES || memory.get(JAVA_BYTE, at) != MultirailProtocol.VERSION) return;
        Channel channel = byId.get(memory.get(MultirailProtocol.LONG, at + MultirailProtocol.CHANNEL));
        if (channel != null) channel.onDatagram(control, datagram, at, length);
    }

    /** Returns whether a probe may be waiting its turn here, behind other completions or other callers. */
    boolean isBusy() {
        for (RailDevice device : devices) {
            if (!device.queues.isDrained()) return true;
        }
        return loop.now() - lastConnectedAt < BUSY_NANOS;
    }

    /** Call this only after every channel has ended. */
    void close() {
        List.copyOf(channels).forEach(this::remove);
        endpoints.remove(this);
        stopFollowingPorts.run();
        loop.close();
        for (RailDevice device : devices) device.close();
        queues.close();
        for (RailDevice device : devices) device.free();
        queueMemory.remove(queueMemory.bytes());
    }
}

package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeContext;
import io.verbena.internal.connection.LocalIdentity;
import io.verbena.internal.connection.PathPolicy;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.internal.util.LongMap;
import io.verbena.transport.Context;
import io.verbena.verbs.Completion;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** What all of an endpoint's channels share: its harbours, its loop, and the list of those that have something to do. */
final class MultirailState {
    static final CounterSchema<MultirailState> COUNTERS = CounterSchema.<MultirailState>empty()
            .level("channels.current", it -> it.channels.size())
            .level("queues.bytes", it -> it.queueMemory.bytes())
            .count("channels.opened", it -> it.opened)
            .count("channels.failed", it -> it.failed)
            .count("handshakes.turned_away", it -> it.handshakes.turnedAway());

    final Context context;
    final ContextState contextState;
    final PollGuard pollGuard;
    final EventLoop loop;
    final ReadyList readyList;
    final LocalIdentity self;
    final HandshakeContext handshakes;
    final MultirailOptions options;
    final ChannelHandler handler;
    final QueueMemoryBudget queueMemory;
    final int firstSequence;
    final List<RailDevice> initialDevices;

    /** Why some devices are not used at all. */
    final List<String> problems;

    /** Those that have not ended, or are still saying so. */
    final Set<Channel> channels = new LinkedHashSet<>();

    long failed;

    private final CounterTotals<Channel> traffic;
    private final CounterTotals<MultirailState> endpoints;
    private final LongMap<Channel> byId = new LongMap<>();
    private RailDevice[] devices = {};
    private long opened;

    /** Throws {@link RdmaException} if a named device cannot be used, or under {@code auto} none can. */
    MultirailState(Context context, PollGuard pollGuard, MultirailOptions options, ChannelHandler handler) {
        this.context = context;
        this.pollGuard = pollGuard;
        this.readyList = pollGuard.readyList;
        this.contextState = pollGuard.contextState;
        this.loop = pollGuard.loop;
        this.self = new LocalIdentity(LocalIdentity.Service.MULTIRAIL, contextState.platform, context.options());
        this.handshakes = new HandshakeContext(
                loop, self, PathPolicy.TCP_ONLY, context.options().connectTimeout());
        this.options = options;
        this.handler = handler;
        this.traffic = contextState.counterRegistry.totalsOf("multirail", Channel.SUMMABLE);
        this.endpoints = contextState.counterRegistry.totalsOf("multirail", COUNTERS);
        this.firstSequence = options.firstSequence()
                .orElseGet(() -> contextState.platform.random().nextInt() & MultirailProtocol.SEQUENCE_MASK);
        List<Adapter> adapters = nicsFirst();
        this.queueMemory =
                new QueueMemoryBudget(contextState.arrivals, Math.min(adapters.size(), MultirailProtocol.MAX_DEVICES));
        try {
            this.problems =
                    contextState.adapters.setUpEach(adapters, context.options().device(), this::addInitialDevice);
        } catch (RdmaException failure) {
            close();
            throw failure;
        }
        this.initialDevices = List.of(devices);
        endpoints.add(this);
    }

    private List<Adapter> nicsFirst() {
        return contextState.adapters.initial().stream()
                .sorted(Comparator.comparing(adapter -> adapter.kind != Adapter.Kind.NIC))
                .toList();
    }

    private void addInitialDevice(Adapter adapter) {
        if (devices.length == MultirailProtocol.MAX_DEVICES)
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "Multirail uses up to " + MultirailProtocol.MAX_DEVICES + " devices. Name those that it is to use.");
        deviceFor(adapter);
    }

    RailDevice deviceFor(Adapter adapter) {
        for (RailDevice device : devices) {
            if (device.adapter.equals(adapter)) return device;
        }
        var device = new RailDevice(this, adapter);
        devices = Arrays.copyOf(devices, devices.length + 1);
        devices[devices.length - 1] = device;
        return device;
    }

    void checkRoom() {
        if (channels.stream().filter(channel -> !channel.state().hasEnded()).count() < options.maxChannels()) return;
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "The endpoint has its limit of %d channels. Close some, or raise maxChannels"
                        .formatted(options.maxChannels()));
    }

    /** Returns false if a channel has that id. */
    boolean enter(Channel channel, EstablishedConnection handshake) {
        channel.onGreeted(handshake);
        return byId.add(channel.id, channel);
    }

    void add(Channel channel) {
        channels.add(channel);
        traffic.add(channel);
        opened++;
    }

    void forget(Channel channel) {
        if (!channels.contains(channel)) return;
        channel.rails.close();
        channels.remove(channel);
        traffic.remove(channel);
        if (channel.equals(byId.get(channel.id))) byId.remove(channel.id);
    }

    void onDatagram(ControlQueuePair control, Completion datagram, long at, int length) {
        MemorySegment memory = control.memory;
        if (length < MultirailProtocol.HEADER_BYTES || memory.get(JAVA_BYTE, at) != MultirailProtocol.VERSION) return;
        Channel channel = byId.get(memory.get(MultirailProtocol.LONG, at + MultirailProtocol.CHANNEL));
        if (channel != null) channel.onDatagram(control, datagram, at, length);
    }

    /** Returns the work done. */
    int poll() {
        boolean isTick = loop.isTickDue();
        // A poll of udp is a system call, so a queue without rails is left to the ticks while another has some.
        boolean isAnyBusy = false;
        for (RailDevice device : devices) isAnyBusy |= device.isBusy();
        int work = 0;
        for (RailDevice device : devices) work += device.poll(isTick || !isAnyBusy);
        if (isTick) work += loop.tick();
        return work + readyList.process();
    }

    /** The channels have ended. */
    void close() {
        List.copyOf(channels).forEach(this::forget);
        endpoints.remove(this);
        loop.close();
        for (RailDevice device : devices) device.close();
        queueMemory.remove(queueMemory.bytes());
    }
}

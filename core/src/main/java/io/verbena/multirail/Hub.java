package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.RdmaException;
import io.verbena.link.Handshake;
import io.verbena.link.Insides;
import io.verbena.link.Loop;
import io.verbena.link.Party;
import io.verbena.site.Adapter;
import io.verbena.site.Sheet;
import io.verbena.site.Site;
import io.verbena.site.Totals;
import io.verbena.spi.LongMap;
import io.verbena.transport.Context;
import io.verbena.verbs.Completion;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What all of an endpoint's channels share: its harbours, its loop, and the list of those that have something to do. */
final class Hub {
    static final Sheet<Hub> COUNTERS = Sheet.<Hub>empty()
            .level("channels.current", it -> it.channels.size())
            .level("queues.bytes", it -> it.queueMemory.bytes())
            .count("channels.opened", it -> it.opened)
            .count("channels.failed", it -> it.failed)
            .count("handshakes.turned_away", it -> it.turnedAway);

    final Context context;
    final Site site;
    final Loop loop;
    final Party self;
    final MultirailOptions options;
    final ChannelHandler handler;
    final QueueMemory queueMemory;
    final int firstSequence;
    final List<Harbour> firstHarbours;

    /** Why some devices are not used at all. */
    final List<String> problems;

    /** Those that have not ended, or are still saying so. */
    final Set<Channel> channels = new LinkedHashSet<>();

    long failed;
    long turnedAway;

    /** Whether the handler is running, or has thrown. What it throws leaves the endpoint in order. */
    boolean isInHandler;

    /** What a call outside a poll has thrown that leaves the endpoint in an unknown state. The next poll throws it too. */
    @Nullable
    Error error;

    private final Totals<Channel> traffic;
    private final Totals<Hub> endpoints;
    private final LongMap<Channel> byId = new LongMap<>();
    private final ArrayDeque<Channel> due = new ArrayDeque<>();
    private Harbour[] harbours = {};
    private long opened;

    /** Throws {@link RdmaException} if a named device cannot be used, or under {@code auto} none can. */
    Hub(Context context, MultirailOptions options, ChannelHandler handler) {
        this.context = context;
        this.site = Insides.site(context);
        site.checkOpen();
        this.loop = new Loop(site.world);
        this.self = new Party(Party.Service.MULTIRAIL, site.world, context.options());
        this.options = options;
        this.handler = handler;
        this.traffic = site.census.totalsOf("multirail", Channel.SUMMABLE);
        this.endpoints = site.census.totalsOf("multirail", COUNTERS);
        this.firstSequence =
                options.firstSequence().orElseGet(() -> site.world.random().nextInt() & Wire.SEQUENCE_MASK);
        List<Adapter> adapters = nicsFirst();
        this.queueMemory = new QueueMemory(site.arrivals, Math.min(adapters.size(), Wire.MOST_DOORS));
        try {
            this.problems = site.adapters.setUpEach(adapters, context.options().device(), this::addFirstHarbour);
        } catch (RdmaException failure) {
            close();
            throw failure;
        }
        this.firstHarbours = List.of(harbours);
        endpoints.add(this);
    }

    private List<Adapter> nicsFirst() {
        return site.adapters.initial().stream()
                .sorted(Comparator.comparing(adapter -> adapter.kind != Adapter.Kind.NIC))
                .toList();
    }

    private void addFirstHarbour(Adapter adapter) {
        if (harbours.length == Wire.MOST_DOORS)
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "Multirail uses up to " + Wire.MOST_DOORS + " devices. Name those that it is to use.");
        harbourOn(adapter);
    }

    Harbour harbourOn(Adapter adapter) {
        for (Harbour harbour : harbours) {
            if (harbour.adapter.equals(adapter)) return harbour;
        }
        var harbour = new Harbour(this, adapter);
        harbours = Arrays.copyOf(harbours, harbours.length + 1);
        harbours[harbours.length - 1] = harbour;
        return harbour;
    }

    void checkRoom() {
        if (channels.stream().filter(channel -> !channel.state().hasEnded()).count() < options.maxChannels()) return;
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "The endpoint has its limit of %d channels. Close some, or raise maxChannels"
                        .formatted(options.maxChannels()));
    }

    /** Returns false if a channel has that id. */
    boolean enter(Channel channel, Handshake handshake) {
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

    void markDue(Channel channel) {
        if (!channel.isDue) due.add(channel);
        channel.isDue = true;
    }

    boolean hasDue() {
        return !due.isEmpty();
    }

    void onDatagram(ControlPair control, Completion datagram, long at, int length) {
        MemorySegment memory = control.memory;
        if (length < Wire.HEADER_BYTES || memory.get(JAVA_BYTE, at) != Wire.VERSION) return;
        Channel channel = byId.get(memory.get(Wire.LONG, at + Wire.CHANNEL));
        if (channel != null) channel.onDatagram(control, datagram, at, length);
    }

    /** Returns the work done. */
    int poll() {
        if (error != null) throw error;
        boolean isTick = loop.isTickDue();
        // A poll of udp is a system call, so a queue without rails is left to the ticks while another has some.
        boolean isAnyBusy = false;
        for (Harbour harbour : harbours) isAnyBusy |= harbour.isBusy();
        int work = 0;
        for (Harbour harbour : harbours) work += harbour.poll(isTick || !isAnyBusy);
        if (isTick) work += loop.tick();
        return work + attend();
    }

    int attend() {
        int work = 0;
        for (int left = due.size(); left > 0; left--) {
            Channel channel = due.remove();
            channel.isDue = false;
            boolean isThrough = false;
            try {
                work += channel.attend();
                isThrough = true;
            } finally {
                if (!isThrough) markDue(channel);
            }
        }
        return work;
    }

    /** The channels have ended. */
    void close() {
        List.copyOf(channels).forEach(this::forget);
        endpoints.remove(this);
        loop.close();
        for (Harbour harbour : harbours) harbour.close();
        queueMemory.remove(queueMemory.bytes());
    }
}

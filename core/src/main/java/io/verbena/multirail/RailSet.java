package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Destination;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A channel's rails, and the pulse that probes them and notices a dead peer. */
final class RailSet {
    private static final long MIN_PERIOD_NANOS = MILLISECONDS.toNanos(2);
    private static final long MAX_SEARCH_PERIOD_NANOS = MILLISECONDS.toNanos(50);
    private static final int ROUNDS_PER_PEER_TIMEOUT = 16;

    /** This end's devices. A rail's id and a buffer's keys name them by their places. */
    final List<RailDevice> devices = new ArrayList<>();

    /** Those that have been up. */
    volatile List<Rail> used = List.of();

    private final Channel channel;
    private final MultirailState shared;
    private final @Nullable Rail[] byId = new Rail[MultirailProtocol.MAX_DEVICES * MultirailProtocol.MAX_DEVICES];
    private final List<Rail> all = new ArrayList<>();
    private final EventLoop.Timer probeRound;
    private final long peerTimeoutNanos;
    private @Nullable RailSelector selector;
    private long periodNanos;
    private long allDownNanos;

    RailSet(Channel channel) {
        this.channel = channel;
        this.shared = channel.shared;
        this.probeRound = shared.loop.newTimer(this::probeRound);
        this.peerTimeoutNanos = shared.context.options().peerTimeout().toNanos();
    }

    /** At the end that connected. */
    void seek(PeerAddress peer, long devicesWithUc) {
        selector = new RailSelector(channel, peer, devicesWithUc);
        if (selector.hasCandidates()) probeRound();
        else
            channel.fail(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot reach %s: %s.".formatted(channel.peerName, String.join("; ", passedOver())));
    }

    /** At the end that listened. */
    void await(List<RailDevice> offered) {
        devices.addAll(offered);
        probeRound();
    }

    /** -1 if there are too many. */
    int indexOf(RailDevice device) {
        if (!devices.contains(device) && devices.size() < MultirailProtocol.MAX_DEVICES) devices.add(device);
        return devices.indexOf(device);
    }

    Rail add(RailDevice device, int id, Destination destination, int mtu) {
        var rail = new Rail(channel, device, id, destination, mtu);
        byId[id] = rail;
        all.add(rail);
        return rail;
    }

    /** The rail that a datagram came by. At the end that listened, a probe makes one. */
    @Nullable
    Rail of(ControlQueuePair control, Completion datagram, int id, int probeBytes) {
        RailDevice device = control.device;
        if (id >= byId.length) return null;
        Rail known = byId[id];
        if (known != null) return known.handshake.listensAt(control) ? known : null;
        if (channel.isCaller
                || probeBytes < Mtu.MTU_256.bytes()
                || devices.indexOf(device) != id % MultirailProtocol.MAX_DEVICES) return null;
        try {
            return add(device, id, control.newDestination(datagram), probeBytes);
        } catch (RdmaException | IllegalArgumentException _) {
            return null; // The peer's probe stays unanswered.
        }
    }

    void onProbe(Rail rail, int source, MemorySegment memory, long at, int length) {
        boolean hadAnswered = rail.handshake.hasAnswered;
        rail.handshake.onProbe(source, memory, at, length);
        if (selector != null && rail.handshake.hasAnswered != hadAnswered) selector.decide();
    }

    void onUp(Rail rail) {
        if (!used.contains(rail))
            used = Stream.concat(used.stream(), Stream.of(rail)).toList();
        allDownNanos = 0;
        channel.onRailUp();
    }

    void onDown() {
        periodNanos = Math.min(periodNanos, MIN_PERIOD_NANOS);
        probeRound.start(periodNanos);
    }

    boolean isAnyUpExcept(Rail rail) {
        return used.stream().anyMatch(other -> other.isUp() && !other.equals(rail));
    }

    /** Whether a rail that has been up is on this kind of device. */
    boolean uses(Adapter.Kind kind) {
        List<Rail> rails = used;
        for (int i = 0; i < rails.size(); i++) {
            if (rails.get(i).device.adapter.kind == kind) return true;
        }
        return false;
    }

    /** Silence is counted in pulses, so that a pause of this process is not held against the peer. */
    private void probeRound() {
        for (Rail rail : used) {
            rail.handshake.silentNanos += periodNanos;
            if (rail.handshake.silentNanos > peerTimeoutNanos / 2 && isAnyUpExcept(rail)) rail.drop();
        }
        allDownNanos = used.stream().anyMatch(Rail::isUp) || used.isEmpty() ? 0 : allDownNanos + periodNanos;
        if (!used.isEmpty()
                && (allDownNanos > peerTimeoutNanos
                        || used.stream().allMatch(rail -> rail.handshake.silentNanos > peerTimeoutNanos))) {
            channel.fail(
                    RdmaException.Kind.DISCONNECTED,
                    "Lost %s: no rail has worked for %s. Check that it runs and polls, and the links."
                            .formatted(
                                    channel.peerName,
                                    OptionChecks.time(shared.context.options().peerTimeout())));
            return;
        }
        if (selector != null) selector.probeRound();
        else used.forEach(rail -> rail.handshake.probe());
        boolean isSeeking = (selector != null && selector.isBusy())
                || all.stream()
                        .anyMatch(rail -> !rail.isUp() && (rail.handshake.dataPairs.length > 0 || used.contains(rail)));
        long slowest = peerTimeoutNanos / ROUNDS_PER_PEER_TIMEOUT;
        periodNanos = Math.min(
                isSeeking ? Math.clamp(2 * periodNanos, MIN_PERIOD_NANOS, MAX_SEARCH_PERIOD_NANOS) : slowest, slowest);
        probeRound.start(periodNanos);
    }

    List<String> passedOver() {
        return selector == null ? List.of() : selector.passedOver();
    }

    /** Those by which the peer can be told of the end. */
    List<Rail> all() {
        return all;
    }

    void stop() {
        probeRound.stop();
        all.forEach(Rail::stop);
    }

    void close() {
        all.forEach(rail -> rail.handshake.close());
    }
}

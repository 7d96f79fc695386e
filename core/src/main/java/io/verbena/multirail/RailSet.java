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
    private static final long FIRST_PULSE_NANOS = MILLISECONDS.toNanos(2);
    private static final long SEEKING_PULSE_NANOS = MILLISECONDS.toNanos(50);
    private static final int PULSES_PER_PEER_TIMEOUT = 16;

    /** This end's devices. A rail's id and a buffer's keys name them by their places. */
    final List<RailQueues> doors = new ArrayList<>();

    /** Those that have been up. */
    volatile List<Rail> used = List.of();

    private final Channel channel;
    private final MultirailState shared;
    private final @Nullable Rail[] byId = new Rail[MultirailProtocol.MAX_DOORS * MultirailProtocol.MAX_DOORS];
    private final List<Rail> all = new ArrayList<>();
    private final EventLoop.Timer pulse;
    private final long patienceNanos;
    private @Nullable RailSelector matchmaker;
    private long periodNanos;
    private long railessNanos;

    RailSet(Channel channel) {
        this.channel = channel;
        this.shared = channel.shared;
        this.pulse = shared.loop.newTimer(this::pulse);
        this.patienceNanos = shared.context.options().peerTimeout().toNanos();
    }

    /** At the end that connected. */
    void seek(PeerAddress peer, long doorsWithUc) {
        matchmaker = new RailSelector(channel, peer, doorsWithUc);
        if (matchmaker.hasWays()) pulse();
        else
            channel.fail(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot reach %s: %s.".formatted(channel.peerName, String.join("; ", passedOver())));
    }

    /** At the end that listened. */
    void await(List<RailQueues> offered) {
        doors.addAll(offered);
        pulse();
    }

    /** -1 if there are too many. */
    int doorOf(RailQueues harbour) {
        if (!doors.contains(harbour) && doors.size() < MultirailProtocol.MAX_DOORS) doors.add(harbour);
        return doors.indexOf(harbour);
    }

    Rail add(RailQueues harbour, int id, Destination destination, int mtu) {
        var rail = new Rail(channel, harbour, id, destination, mtu);
        byId[id] = rail;
        all.add(rail);
        return rail;
    }

    /** The rail that a datagram came by. At the end that listened, a probe makes one. */
    @Nullable
    Rail of(ControlQueuePair control, Completion datagram, int id, int probeBytes) {
        RailQueues harbour = control.harbour;
        if (id >= byId.length) return null;
        Rail known = byId[id];
        if (known != null) return known.coupling.listensAt(control) ? known : null;
        if (channel.isCaller
                || probeBytes < Mtu.MTU_256.bytes()
                || doors.indexOf(harbour) != id % MultirailProtocol.MAX_DOORS) return null;
        try {
            return add(harbour, id, control.newDestination(datagram), probeBytes);
        } catch (RdmaException | IllegalArgumentException _) {
            return null; // The peer's probe stays unanswered.
        }
    }

    void onProbe(Rail rail, int source, MemorySegment memory, long at, int length) {
        boolean hadAnswered = rail.coupling.hasAnswered;
        rail.coupling.onProbe(source, memory, at, length);
        if (matchmaker != null && rail.coupling.hasAnswered != hadAnswered) matchmaker.decide();
    }

    void onUp(Rail rail) {
        if (!used.contains(rail))
            used = Stream.concat(used.stream(), Stream.of(rail)).toList();
        railessNanos = 0;
        channel.onRailUp();
    }

    void onDown() {
        periodNanos = Math.min(periodNanos, FIRST_PULSE_NANOS);
        pulse.start(periodNanos);
    }

    boolean hasAnotherThan(Rail rail) {
        return used.stream().anyMatch(other -> other.isUp() && !other.equals(rail));
    }

    /** Whether a rail that has been up is on this kind of device. */
    boolean uses(Adapter.Kind kind) {
        List<Rail> rails = used;
        for (int i = 0; i < rails.size(); i++) {
            if (rails.get(i).harbour.adapter.kind == kind) return true;
        }
        return false;
    }

    /** Silence is counted in pulses, so that a pause of this process is not held against the peer. */
    private void pulse() {
        for (Rail rail : used) {
            rail.coupling.silentNanos += periodNanos;
            if (rail.coupling.silentNanos > patienceNanos / 2 && hasAnotherThan(rail)) rail.drop();
        }
        railessNanos = used.stream().anyMatch(Rail::isUp) || used.isEmpty() ? 0 : railessNanos + periodNanos;
        if (!used.isEmpty()
                && (railessNanos > patienceNanos
                        || used.stream().allMatch(rail -> rail.coupling.silentNanos > patienceNanos))) {
            channel.fail(
                    RdmaException.Kind.DISCONNECTED,
                    "Lost %s: no rail has worked for %s. Check that it runs and polls, and the links."
                            .formatted(
                                    channel.peerName,
                                    OptionChecks.time(shared.context.options().peerTimeout())));
            return;
        }
        if (matchmaker != null) matchmaker.pulse();
        else used.forEach(rail -> rail.coupling.ask());
        boolean isSeeking = (matchmaker != null && matchmaker.isBusy())
                || all.stream()
                        .anyMatch(rail -> !rail.isUp() && (rail.coupling.strands.length > 0 || used.contains(rail)));
        long slowest = patienceNanos / PULSES_PER_PEER_TIMEOUT;
        periodNanos = Math.min(
                isSeeking ? Math.clamp(2 * periodNanos, FIRST_PULSE_NANOS, SEEKING_PULSE_NANOS) : slowest, slowest);
        pulse.start(periodNanos);
    }

    List<String> passedOver() {
        return matchmaker == null ? List.of() : matchmaker.passedOver();
    }

    /** Those by which the peer can be told of the end. */
    List<Rail> all() {
        return all;
    }

    void stop() {
        pulse.stop();
        all.forEach(Rail::stop);
    }

    void close() {
        all.forEach(rail -> rail.coupling.close());
    }
}

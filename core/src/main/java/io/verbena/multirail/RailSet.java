package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.DatagramQueuePair;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairAddress;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A channel's rails, and the rounds of probes that find rails, bring them back, and notice a dead peer. */
final class RailSet {
    private static final long MIN_PERIOD_NANOS = MILLISECONDS.toNanos(2);
    private static final long MAX_SEARCH_PERIOD_NANOS = MILLISECONDS.toNanos(50);

    // Until a channel has connected it repeats its probes less often, so that a crowd does not flood its listener.
    private static final long MIN_CONNECT_PERIOD_NANOS = MILLISECONDS.toNanos(20);
    private static final long MAX_CONNECT_PERIOD_NANOS = MILLISECONDS.toNanos(300);

    private static final int ROUNDS_PER_PEER_TIMEOUT = 16;

    /** This end's devices. A rail's id and a buffer's keys name a device by its index in this list. */
    final List<RailDevice> devices = new ArrayList<>();

    /** Every path that is known, whether or not it has been chosen. */
    final List<Rail> all = new ArrayList<>();

    /** The rails that are up, or have been. */
    volatile List<Rail> used = List.of();

    /** The rail on the handshake's connection, if both ends take TCP or one needs it for signals. It is never up beside another. */
    @Nullable
    Rail tcp;

    /** Whether the rail on TCP may carry data. */
    boolean mayUseTcp;

    private final Channel channel;
    private final @Nullable Rail[] byId = new Rail[MultirailProtocol.MAX_DEVICES * MultirailProtocol.MAX_DEVICES];
    private final EventLoop.Timer probeTimer;
    private final Duration peerTimeout;

    /** Only a caller has a selector. */
    private @Nullable RailSelector selector;

    private long periodNanos;
    private long allDownNanos;

    RailSet(Channel channel) {
        this.channel = channel;
        this.probeTimer = channel.shared.loop.newTimer(this::probeRound);
        this.peerTimeout = channel.shared.context.options().peerTimeout();
    }

    void addTcp(Adapter adapter, Sockets.Channel socket) {
        try {
            tcp = new Rail(channel, channel.shared.deviceFor(adapter), socket);
            all.add(tcp);
        } catch (RdmaException _) {
            socket.close(); // The peer then gives up this rail, and the others may still work.
        }
    }

    /** Returns whether the peer can no longer be reached, because the one rail that matters was on TCP. */
    boolean hasOnlyClosedTcp() {
        return tcp != null && (used.contains(tcp) || devices.isEmpty()) && !((TcpRailHandshake) tcp.handshake).isOpen();
    }

    void startAsCaller(RailSelector chosen) {
        selector = chosen;
        probeRound();
    }

    void startAsListener(List<RailDevice> offered) {
        devices.addAll(offered);
        probeRound();
    }

    /** Adds the device if it is new. Returns -1 if there are too many. */
    int indexOf(RailDevice device) {
        if (!devices.contains(device) && devices.size() < MultirailProtocol.MAX_DEVICES) devices.add(device);
        return devices.indexOf(device);
    }

    /** Throws {@link IllegalArgumentException} if the path can never be of use. */
    Rail add(Rail rail) {
        if (rail.handshake.control() instanceof DatagramRailControl control) {
            try {
                control.open();
            } catch (RdmaException failure) {
                control.failure = failure.getMessage();
            }
        }
        byId[rail.id] = rail;
        all.add(rail);
        return rail;
    }

    /**
     * Returns the rail by which a datagram came, or null. At the listener, a path's first probe makes its rail.
     *
     * @param probeBytes the datagram's length if it is a probe, and otherwise 0
     */
    @Nullable
    Rail find(DatagramQueuePair control, Completion datagram, int id, int probeBytes) {
        if (id >= byId.length || (tcp != null && tcp.isUp())) return null;
        Rail known = byId[id];
        if (known != null)
            return known.handshake.control() instanceof DatagramRailControl own && own.receivesOn(control)
                    ? known
                    : null;
        int index = id % MultirailProtocol.MAX_DEVICES;
        if (channel.isCaller || probeBytes < Mtu.MTU_256.bytes() || index >= devices.size()) return null;
        if (!devices.get(index).adapter.hasUd()
                || !devices.get(index).probePair().equals(control)) return null;
        try {
            return add(new Rail(
                    channel,
                    devices.get(index),
                    id,
                    control.routeToSender(datagram),
                    datagram.sourceQueuePairNumber(),
                    probeBytes));
        } catch (RdmaException | IllegalArgumentException _) {
            return null; // There is no route back, so the probe stays unanswered.
        }
    }

    void onPeerMoved(Rail rail, DatagramQueuePair pair, Completion probe) {
        try {
            if (rail.handshake.control() instanceof DatagramRailControl control)
                control.onPeerMoved(pair.routeToSender(probe));
        } catch (RdmaException | IllegalArgumentException _) {
            // This end's address has changed too since the probe came. The peer repeats its probe.
        }
    }

    /** Sends a signal of the rail's {@link ConnectedRailControl}. */
    void signal(Rail rail, int epoch, byte[] body) {
        if (tcp != null) ((TcpRailHandshake) tcp.handshake).sendSignal(rail.id, epoch, body);
    }

    /** At the listener, a path's first signal makes its rail. */
    void onSignal(MemorySegment signal) {
        int id = MultirailProtocol.unsigned(signal, MultirailProtocol.RAIL);
        int index = id % MultirailProtocol.MAX_DEVICES;
        QueuePairAddress peer = ConnectedRailControl.addressIn(signal);
        if (id >= byId.length || peer == null || Objects.requireNonNull(tcp).isUp()) return;
        if (byId[id] == null && !channel.isCaller && index < devices.size())
            add(new Rail(channel, devices.get(index), id, peer));
        Rail rail = byId[id];
        if (rail != null && rail.handshake.control() instanceof ConnectedRailControl control)
            control.onSignal(signal, peer);
    }

    /** The caller's signals have been dropped until now. */
    void onSignallingOpened() {
        if (needsSignalling()) probeTimer.start(0);
    }

    boolean needsSignalling() {
        return all.stream().anyMatch(rail -> rail.handshake.control() instanceof ConnectedRailControl);
    }

    void onProbe(Rail rail, int source, MemorySegment probe) {
        boolean hadAnswered = rail.handshake.hasAnswered;
        rail.handshake.onProbe(source, probe);
        if (selector == null || !rail.handshake.hasAnswered || (hadAnswered && !channel.isSearching())) return;
        selector.onAnswer(
                rail, (MultirailProtocol.unsigned(probe, MultirailProtocol.FLAGS) & MultirailProtocol.BUSY) != 0);
    }

    void onUp(Rail rail) {
        if (!used.contains(rail))
            used = Stream.concat(used.stream(), Stream.of(rail)).toList();
        allDownNanos = 0;
        // Only the caller knows that it will not turn to TCP. A listener may have brought up a rail that the caller has
        // not.
        if (rail.isOnTcp()) used.stream().filter(other -> !other.isOnTcp()).forEach(RailSet::retire);
        else if (tcp != null && channel.isCaller && !needsSignalling()) tcp.handshake.closeDataPairs();
        channel.onRailUp();
    }

    private static void retire(Rail rail) {
        rail.handshake.onBroken("the caller has turned to tcp");
    }

    void onDown() {
        periodNanos = Math.min(periodNanos, MIN_PERIOD_NANOS);
        probeTimer.start(periodNanos);
    }

    boolean isAnyUpExcept(Rail rail) {
        return used.stream().anyMatch(other -> other.isUp() && !other.equals(rail));
    }

    /** Returns whether a rail on this kind of device is up, or has been. */
    boolean uses(Adapter.Kind kind) {
        List<Rail> rails = used;
        for (int i = 0; i < rails.size(); i++) {
            if (rails.get(i).device.adapter.kind == kind) return true;
        }
        return false;
    }

    private void probeRound() {
        if (!used.isEmpty()) checkSilence();
        if (channel.state().hasEnded()) return;
        if (selector != null) selector.probe();
        else used.forEach(rail -> rail.handshake.probe());
        if (channel.state().hasEnded()) return;
        boolean isSearching =
                (selector != null && selector.awaitsAnswers()) || all.stream().anyMatch(this::isAwaited);
        long maxNanos = peerTimeout.toNanos() / ROUNDS_PER_PEER_TIMEOUT;
        long searchNanos = used.isEmpty()
                ? Math.clamp(2 * periodNanos, MIN_CONNECT_PERIOD_NANOS, MAX_CONNECT_PERIOD_NANOS)
                : Math.clamp(2 * periodNanos, MIN_PERIOD_NANOS, MAX_SEARCH_PERIOD_NANOS);
        periodNanos = isSearching ? Math.min(searchNanos, maxNanos) : maxNanos;
        probeTimer.start(periodNanos);
    }

    private boolean isAwaited(Rail rail) {
        return !rail.isUp() && (used.contains(rail) || (channel.isCaller && rail.handshake.dataPairs.length > 0));
    }

    /** Silence is counted in rounds, so that a pause of this process is not held against the peer. */
    private void checkSilence() {
        long timeoutNanos = peerTimeout.toNanos();
        for (Rail rail : used) {
            rail.handshake.silentNanos += periodNanos;
            if (rail.handshake.silentNanos > timeoutNanos / 2 && isAnyUpExcept(rail)) rail.drop();
        }
        allDownNanos = used.stream().anyMatch(Rail::isUp) ? 0 : allDownNanos + periodNanos;
        if (allDownNanos > timeoutNanos || used.stream().allMatch(rail -> rail.handshake.silentNanos > timeoutNanos))
            channel.fail(
                    RdmaException.Kind.DISCONNECTED,
                    "Lost %s: no rail has worked for %s. Check that it runs and polls, and the links."
                            .formatted(channel.peerName, OptionChecks.time(peerTimeout)));
    }

    List<String> passedOver() {
        return selector == null ? List.of() : selector.passedOver();
    }

    void stop() {
        probeTimer.stop();
        all.forEach(Rail::stop);
    }

    void close() {
        all.forEach(rail -> rail.handshake.close());
    }
}

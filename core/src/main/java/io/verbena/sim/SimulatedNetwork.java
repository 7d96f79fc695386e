package io.verbena.sim;

import io.verbena.base.Gid;
import io.verbena.provider.roce.RoceAddressHandle;
import io.verbena.provider.soft.DeviceCounters;
import io.verbena.verbs.Device;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;

/** One switch, with a link to each device. It applies the delays and faults to every packet. */
final class SimulatedNetwork {
    /** The bytes of Ethernet's framing and gap, the IPv4 header and the UDP header. */
    private static final int OVERHEAD_BYTES = 38 + 20 + 8;

    private static final int CONGESTION_EXPERIENCED = 3;

    record Direction(Device from, Device to) {}

    final DeviceCounters counters = new DeviceCounters();
    final AtomicLong overflowed = counters.newCounter("dropped.queue_full", "Packets dropped at a full queue");
    final Map<Gid, SimulatedDevice> devices = new LinkedHashMap<>();
    final Set<Direction> cuts = new HashSet<>();
    final Map<Direction, Long> stalledUntil = new HashMap<>();
    final List<Predicate<SimulatedPacket>> dropRules = new ArrayList<>();
    final List<Consumer<SimulatedPacket>> observers = new ArrayList<>();
    Conditions conditions = Conditions.defaults();

    private final AtomicLong sent = counters.newCounter("packets.sent", "Packets given to the network");
    private final AtomicLong duplicated =
            counters.newCounter("packets.duplicated", "Packets that were delivered twice");
    private final AtomicLong corrupted = counters.newCounter("packets.corrupted", "Packets that were corrupted");
    private final AtomicLong reordered =
            counters.newCounter("packets.reordered", "Packets that were delayed past later ones");
    private final AtomicLong stalled = counters.newCounter("packets.stalled", "Packets that waited for a stalled link");
    private final AtomicLong lost = counters.newCounter("dropped.lost", "Packets lost at random");
    private final AtomicLong chosen = counters.newCounter("dropped.chosen", "Packets that the test's own rule dropped");
    private final AtomicLong unreachable =
            counters.newCounter("dropped.unreachable", "Packets for an address that could not be reached");
    private final VirtualClock clock;
    private final RandomGenerator random;

    SimulatedNetwork(VirtualClock clock, RandomGenerator random) {
        this.clock = clock;
        this.random = random;
    }

    void send(SimulatedDevice source, RoceAddressHandle peer, byte[] bytes) {
        sent.incrementAndGet();
        SimulatedPacketIo link = source.packetIo;
        long sendingNanos = Math.max(conditions.packetTime().toNanos(), nanosFor(bytes.length + OVERHEAD_BYTES));
        link.egressFreeAt = Math.max(link.egressFreeAt, clock.nanoTime()) + sendingNanos;
        SimulatedDevice target = devices.get(peer.gid());
        if (target == null || peer.port() != target.packetIo.port) {
            unreachable.incrementAndGet();
            return;
        }
        var packet = new SimulatedPacket(source, target, peer.trafficClass(), peer.hopLimit(), bytes);
        observers.forEach(observer -> observer.accept(packet));
        var direction = new Direction(source.device, target.device);
        if (matchesDropRule(packet) || drawFault(conditions.loss(), lost)) return;
        if (!isConnected(source, target)) {
            unreachable.incrementAndGet();
            return;
        }
        long leavesAt = Math.max(link.egressFreeAt, stalledUntil.getOrDefault(direction, 0L));
        if (leavesAt > link.egressFreeAt) stalled.incrementAndGet();
        long arrival = leavesAt + conditions.delay().toNanos();
        if (drawFault(conditions.duplication(), duplicated))
            clock.at(arrival + lateness(), () -> enqueueAtSwitch(packet));
        SimulatedPacket travelling = drawFault(conditions.corruption(), corrupted) ? withFlippedBit(packet) : packet;
        clock.at(
                arrival + (drawFault(conditions.reordering(), reordered) ? lateness() : 0),
                () -> enqueueAtSwitch(travelling));
    }

    /** Whether a packet sent now would arrive, sooner or later. */
    boolean isConnected(SimulatedDevice from, SimulatedDevice to) {
        return !to.isDown()
                && from.isPortUp()
                && to.isPortUp()
                && !cuts.contains(new Direction(from.device, to.device));
    }

    /** Whether a packet sent now could arrive and be processed. */
    boolean isPathOpen(SimulatedDevice from, SimulatedDevice to) {
        var direction = new Direction(from.device, to.device);
        return isConnected(from, to)
                && stalledUntil.getOrDefault(direction, 0L) <= clock.nanoTime()
                && !from.isPaused()
                && !to.isPaused();
    }

    private boolean matchesDropRule(SimulatedPacket packet) {
        for (int i = 0; i < dropRules.size(); i++) {
            if (!dropRules.get(i).test(packet)) continue;
            dropRules.remove(i);
            chosen.incrementAndGet();
            return true;
        }
        return false;
    }

    /** A queue that is more than half full marks ECN-capable packets, as a real switch does. */
    private void enqueueAtSwitch(SimulatedPacket packet) {
        SimulatedPacketIo link = packet.target.packetIo;
        long backlog = Math.max(0, link.ingressFreeAt - clock.nanoTime());
        long room = nanosFor(conditions.queueBytes());
        if (backlog > room) {
            overflowed.incrementAndGet();
            return;
        }
        boolean isMarked = 2 * backlog > room && (packet.trafficClass & CONGESTION_EXPERIENCED) != 0;
        SimulatedPacket delivered =
                isMarked ? packet.with(packet.trafficClass | CONGESTION_EXPERIENCED, packet.bytes) : packet;
        link.ingressFreeAt = clock.nanoTime() + backlog + nanosFor(packet.bytes.length + OVERHEAD_BYTES);
        clock.at(link.ingressFreeAt, () -> packet.target.onArrival(delivered));
    }

    private SimulatedPacket withFlippedBit(SimulatedPacket packet) {
        byte[] bytes = packet.bytes.clone();
        bytes[random.nextInt(bytes.length)] ^= (byte) (1 << random.nextInt(Byte.SIZE));
        return packet.with(packet.trafficClass, bytes);
    }

    private boolean drawFault(double chance, AtomicLong counter) {
        if (chance == 0 || random.nextDouble() >= chance) return false;
        counter.incrementAndGet();
        return true;
    }

    private long lateness() {
        return random.nextLong(conditions.lateness().toNanos() + 1);
    }

    private long nanosFor(long bytes) {
        return (long) Math.ceil(bytes * 8e9 / conditions.bitsPerSecond());
    }
}

package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.connection.DeviceAddress;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * At the end that connected: probes every way from a device here to a door of the peer, and chooses the rails. Each
 * device at either end gets one, as far as some way to it answers.
 */
final class RailSelector {
    /** How long ways that have answered wait for better ones. */
    private static final long GRACE_NANOS = MILLISECONDS.toNanos(500);

    /**
     * @param tier under {@code auto}, only the lowest that answers is used
     * @param affinity how many leading bits the two GIDs share. Linux sends by the route to the target, so a way from one
     *     subnet to another would depend on both links
     */
    private record Way(Rail rail, int tier, int affinity, QueuePairType type) {}

    private final Channel channel;
    private final List<Way> ways = new ArrayList<>();
    private final List<Way> chosen = new ArrayList<>();
    private final List<String> problems;
    private long waitingSince;
    private boolean isWaiting;

    RailSelector(Channel channel, PeerAddress peer, long doorsWithUc) {
        this.channel = channel;
        this.problems = new ArrayList<>(channel.shared.problems);
        List<DeviceAddress> doors =
                peer.devices().stream().limit(MultirailProtocol.MAX_DOORS).toList();
        for (RailQueues first : channel.shared.firstHarbours) {
            Adapter adapter = first.adapter;
            if (doors.stream().noneMatch(door -> suits(door, adapter)))
                problems.add(adapter + ": the peer does not use " + adapter.kind);
            for (int door = 0; door < doors.size(); door++) {
                if (suits(doors.get(door), adapter)) add(adapter, peer, door, (doorsWithUc >>> door & 1) != 0);
            }
        }
        ways.sort(Comparator.comparingInt(Way::tier)
                .thenComparingInt(way -> -way.affinity)
                .thenComparingInt(way -> Math.abs(way.rail.localDoor - way.rail.remoteDoor)));
    }

    private static boolean suits(DeviceAddress door, Adapter adapter) {
        return (door.kind() == Adapter.Kind.SHM) == (adapter.kind == Adapter.Kind.SHM);
    }

    private void add(Adapter adapter, PeerAddress peer, int remoteDoor, boolean peerHasUc) {
        DeviceAddress door = peer.devices().get(remoteDoor);
        if (adapter.kind == Adapter.Kind.SHM && channel.shared.contextState.platform.isElsewhere(peer.place())) {
            problems.add(adapter + ": the peer is on another host, or in another network namespace");
            return;
        }
        try {
            RailQueues harbour =
                    channel.shared.harbourOn(door.reachFrom(adapter, peer.place(), channel.shared.contextState));
            int localDoor = channel.rails.doorOf(harbour);
            if (localDoor < 0) return;
            int mtu = Math.min(harbour.door.mtu, door.queuePair().mtu().bytes());
            Rail rail = channel.rails.add(
                    harbour,
                    localDoor * MultirailProtocol.MAX_DOORS + remoteDoor,
                    harbour.door.newDestination(door.queuePair()),
                    mtu);
            ways.add(new Way(
                    rail,
                    tierOf(adapter.kind, door.kind()),
                    sharedBits(harbour.adapter.gid(), door.queuePair().gid()),
                    peerHasUc && harbour.hasUc() ? QueuePairType.UC : QueuePairType.RC));
        } catch (RdmaException | IllegalArgumentException failure) {
            problems.add(adapter + ": " + failure.getMessage());
        }
    }

    private int tierOf(Adapter.Kind own, Adapter.Kind theirs) {
        if (!channel.shared.context.options().device().equals(Adapters.AUTO)) return 0;
        return own != theirs
                ? 3
                : List.of(Adapter.Kind.NIC, Adapter.Kind.SHM, Adapter.Kind.UDP).indexOf(own);
    }

    /** Hosts of one IPv4 subnet count as equally near, whatever their last bytes. */
    private static int sharedBits(Gid one, Gid other) {
        long high = one.high() ^ other.high();
        return high != 0
                ? Long.numberOfLeadingZeros(high)
                : Long.SIZE
                        + Math.min(
                                Long.numberOfLeadingZeros(one.low() ^ other.low()),
                                one.isIpv4() ? Long.SIZE - Byte.SIZE : 0);
    }

    boolean hasWays() {
        return !ways.isEmpty();
    }

    /** Probes the chosen ways, and those that would bring another device in. */
    void pulse() {
        decide();
        for (Way way : ways) {
            if (chosen.contains(way)) way.rail.coupling.offer(way.type);
            if (chosen.contains(way) || isWanted(way, chosen)) way.rail.coupling.ask();
        }
    }

    /** Whether it waits for answers that it may still act on soon. */
    boolean isBusy() {
        return isWaiting || chosen.isEmpty();
    }

    void decide() {
        List<Way> answered = choose(way -> way.rail.coupling.hasAnswered);
        if (answered.size() == chosen.size()) return;
        long now = channel.shared.loop.now();
        if (!isWaiting) waitingSince = now;
        isWaiting = now - waitingSince < GRACE_NANOS && !answered.equals(choose(_ -> true));
        if (isWaiting) return;
        for (Way way : answered.subList(chosen.size(), answered.size())) {
            chosen.add(way);
            way.rail.coupling.offer(way.type);
            way.rail.coupling.ask();
        }
    }

    /** The chosen ways, then those between two unused devices, and then those that share the least used one. */
    private List<Way> choose(Predicate<Way> works) {
        List<Way> choice = new ArrayList<>(chosen);
        while (true) {
            Optional<Way> next = ways.stream()
                    .filter(way -> works.test(way) && isWanted(way, choice))
                    .min(Comparator.comparingInt(Way::tier)
                            .thenComparingLong(way -> uses(choice, way, true) + uses(choice, way, false)));
            if (next.isEmpty()) return choice;
            choice.add(next.get());
        }
    }

    private static boolean isWanted(Way way, List<Way> choice) {
        return choice.isEmpty()
                || (way.tier == choice.getFirst().tier
                        && (uses(choice, way, true) == 0 || uses(choice, way, false) == 0));
    }

    private static long uses(List<Way> choice, Way way, boolean isLocal) {
        return choice.stream()
                .filter(other -> isLocal
                        ? other.rail.localDoor == way.rail.localDoor
                        : other.rail.remoteDoor == way.rail.remoteDoor)
                .count();
    }

    /** Why the better kinds of device were not taken; or, before any rail works, why none does. */
    List<String> passedOver() {
        int tier = chosen.isEmpty() ? Integer.MAX_VALUE : chosen.getFirst().tier;
        Stream<String> silent = ways.stream()
                .filter(way -> way.tier < tier)
                .map(way -> way.rail + ": a probe of full size got no answer");
        Stream<String> broken = chosen.stream()
                .filter(way -> way.rail.coupling.problem != null)
                .map(way -> way.rail + ": " + way.rail.coupling.problem);
        Stream<String> barred =
                problems.stream().filter(problem -> chosen.isEmpty() || (tier > 1 && !problem.startsWith("udp")));
        return Stream.of(barred, silent, broken)
                .flatMap(reasons -> reasons)
                .distinct()
                .toList();
    }
}

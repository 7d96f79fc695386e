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
    private record Candidate(Rail rail, int tier, int affinity, QueuePairType type) {}

    private final Channel channel;
    private final List<Candidate> candidates = new ArrayList<>();
    private final List<Candidate> chosen = new ArrayList<>();
    private final List<String> problems;
    private long waitingSince;
    private boolean isWaiting;

    RailSelector(Channel channel, PeerAddress peer, long devicesWithUc) {
        this.channel = channel;
        this.problems = new ArrayList<>(channel.shared.problems);
        List<DeviceAddress> peerDevices =
                peer.devices().stream().limit(MultirailProtocol.MAX_DEVICES).toList();
        for (RailDevice first : channel.shared.initialDevices) {
            Adapter adapter = first.adapter;
            if (peerDevices.stream().noneMatch(peerDevice -> suits(peerDevice, adapter)))
                problems.add(adapter + ": the peer does not use " + adapter.kind);
            for (int peerDevice = 0; peerDevice < peerDevices.size(); peerDevice++) {
                if (suits(peerDevices.get(peerDevice), adapter)) add(adapter, peer, peerDevice, (devicesWithUc >>> peerDevice & 1) != 0);
            }
        }
        candidates.sort(Comparator.comparingInt(Candidate::tier)
                .thenComparingInt(candidate -> -candidate.affinity)
                .thenComparingInt(candidate -> Math.abs(candidate.rail.localIndex - candidate.rail.remoteIndex)));
    }

    private static boolean suits(DeviceAddress peerDevice, Adapter adapter) {
        return (peerDevice.kind() == Adapter.Kind.SHM) == (adapter.kind == Adapter.Kind.SHM);
    }

    private void add(Adapter adapter, PeerAddress peer, int remoteIndex, boolean peerHasUc) {
        DeviceAddress peerDevice = peer.devices().get(remoteIndex);
        if (adapter.kind == Adapter.Kind.SHM && channel.shared.contextState.platform.isElsewhere(peer.place())) {
            problems.add(adapter + ": the peer is on another host, or in another network namespace");
            return;
        }
        try {
            RailDevice device =
                    channel.shared.deviceFor(peerDevice.reachFrom(adapter, peer.place(), channel.shared.contextState));
            int localIndex = channel.rails.indexOf(device);
            if (localIndex < 0) return;
            int mtu = Math.min(device.probePair.mtu, peerDevice.queuePair().mtu().bytes());
            Rail rail = channel.rails.add(
                    device,
                    localIndex * MultirailProtocol.MAX_DEVICES + remoteIndex,
                    device.probePair.newDestination(peerDevice.queuePair()),
                    mtu);
            candidates.add(new Candidate(
                    rail,
                    tierOf(adapter.kind, peerDevice.kind()),
                    sharedBits(device.adapter.gid(), peerDevice.queuePair().gid()),
                    peerHasUc && device.hasUc() ? QueuePairType.UC : QueuePairType.RC));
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

    boolean hasCandidates() {
        return !candidates.isEmpty();
    }

    /** Probes the chosen ways, and those that would bring another device in. */
    void probeRound() {
        decide();
        for (Candidate candidate : candidates) {
            if (chosen.contains(candidate)) candidate.rail.handshake.offer(candidate.type);
            if (chosen.contains(candidate) || isWanted(candidate, chosen)) candidate.rail.handshake.probe();
        }
    }

    /** Whether it waits for answers that it may still act on soon. */
    boolean isBusy() {
        return isWaiting || chosen.isEmpty();
    }

    void decide() {
        List<Candidate> answered = choose(candidate -> candidate.rail.handshake.hasAnswered);
        if (answered.size() == chosen.size()) return;
        long now = channel.shared.loop.now();
        if (!isWaiting) waitingSince = now;
        isWaiting = now - waitingSince < GRACE_NANOS && !answered.equals(choose(_ -> true));
        if (isWaiting) return;
        for (Candidate candidate : answered.subList(chosen.size(), answered.size())) {
            chosen.add(candidate);
            candidate.rail.handshake.offer(candidate.type);
            candidate.rail.handshake.probe();
        }
    }

    /** The chosen ways, then those between two unused devices, and then those that share the least used one. */
    private List<Candidate> choose(Predicate<Candidate> works) {
        List<Candidate> choice = new ArrayList<>(chosen);
        while (true) {
            Optional<Candidate> next = candidates.stream()
                    .filter(candidate -> works.test(candidate) && isWanted(candidate, choice))
                    .min(Comparator.comparingInt(Candidate::tier)
                            .thenComparingLong(candidate -> uses(choice, candidate, true) + uses(choice, candidate, false)));
            if (next.isEmpty()) return choice;
            choice.add(next.get());
        }
    }

    private static boolean isWanted(Candidate candidate, List<Candidate> choice) {
        return choice.isEmpty()
                || (candidate.tier == choice.getFirst().tier
                        && (uses(choice, candidate, true) == 0 || uses(choice, candidate, false) == 0));
    }

    private static long uses(List<Candidate> choice, Candidate candidate, boolean isLocal) {
        return choice.stream()
                .filter(other -> isLocal
                        ? other.rail.localIndex == candidate.rail.localIndex
                        : other.rail.remoteIndex == candidate.rail.remoteIndex)
                .count();
    }

    /** Why the better kinds of device were not taken; or, before any rail works, why none does. */
    List<String> passedOver() {
        int tier = chosen.isEmpty() ? Integer.MAX_VALUE : chosen.getFirst().tier;
        Stream<String> silent = candidates.stream()
                .filter(candidate -> candidate.tier < tier)
                .map(candidate -> candidate.rail + ": a probe of full size got no answer");
        Stream<String> broken = chosen.stream()
                .filter(candidate -> candidate.rail.handshake.problem != null)
                .map(candidate -> candidate.rail + ": " + candidate.rail.handshake.problem);
        Stream<String> barred =
                problems.stream().filter(problem -> chosen.isEmpty() || (tier > 1 && !problem.startsWith("udp")));
        return Stream.of(barred, silent, broken)
                .flatMap(reasons -> reasons)
                .distinct()
                .toList();
    }
}

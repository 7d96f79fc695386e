package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.connection.ConnectFailures;
import io.verbena.internal.connection.DeviceAddress;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.PathCandidate;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.SilentPathDetector;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.QueuePairAddress;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Chooses a caller's rails. It probes the paths from the devices here to those of the peer, and gives each device at
 * either end a rail, as far as some path to that device answers.
 *
 * <p>Under {@code auto} the paths fall into tiers by their kind of device, and a channel uses one tier. The selector
 * gives up a tier only if its rails cannot get queue pairs, or if the tier stays silent while the peer answers on a
 * slower one.
 */
final class RailSelector {
    /** How long a path that has answered waits for a better pairing of the same tier's devices. */
    private static final long PAIRING_NANOS = MILLISECONDS.toNanos(500);

    /** The tiers, best first. A last tier has the paths between a NIC and {@code udp}. */
    private static final List<Adapter.Kind> TIERS =
            List.of(Adapter.Kind.NIC, Adapter.Kind.SHM, Adapter.Kind.TCP, Adapter.Kind.UDP);

    /** The rank of a {@code tcp} that has been named, or that has not reached the network for data. */
    private static final int LAST_RESORT = TIERS.size() + 1;

    /**
     * @param affinity how many leading bits the two GIDs share. Linux sends by the route to the target, so a path from
     *     one subnet to another would depend on both links
     */
    private record Candidate(Rail rail, int affinity, QueuePairType type) {}

    private static final class Tier {
        final List<Candidate> candidates = new ArrayList<>();
        SilentPathDetector silence = new SilentPathDetector();

        /** Whether the next answer on a slower tier counts against this one. One answer counts for each check. */
        boolean isCheckDue;
    }

    private final Channel channel;
    private final MultirailState shared;

    /** The tiers that have not been given up, by rank. The first is in use. */
    private final NavigableMap<Integer, Tier> tiers = new TreeMap<>();

    private final List<Candidate> chosen = new ArrayList<>();
    private final List<String> unusable;
    private final List<String> givenUp = new ArrayList<>();
    private final EventLoop.Timer silenceCheck;
    private final boolean isPeerOtherUser;
    private long pairingSince;
    private boolean isPairing;

    /** @param via the address at which the handshake has reached the peer */
    RailSelector(Channel channel, EstablishedConnection handshake, PeerAddress peer, InetAddress via) {
        long devicesWithUc = handshake.fields().number(MultirailProtocol.DEVICES_WITH_UC);
        List<String> tcpProblems = handshake.path().passedOver();
        this.isPeerOtherUser = handshake.fields().number(MultirailProtocol.USER) != Linux.userId();
        this.channel = channel;
        this.shared = channel.shared;
        this.unusable = new ArrayList<>(shared.adapters.unusable);
        this.silenceCheck = shared.loop.newTimer(this::probeSlowerTiers);
        for (PathCandidate path : PathCandidate.list(
                shared.adapters.usable,
                peer.devices().stream()
                        .map(DeviceAddress::kind)
                        .limit(MultirailProtocol.MAX_DEVICES)
                        .toList(),
                shared.contextState.platform.isOtherHost(peer.hostId()))) {
            if (path.obstacle() != null) unusable.add(path.adapter() + ": " + path.obstacle());
            else add(path, peer, via, (devicesWithUc >>> path.peerIndex() & 1) != 0);
        }
        unusable.addAll(tcpProblems);
        Adapters adapters = shared.contextState.adapters;
        Rail tcp = channel.rails.tcp;
        if (tcp != null && channel.rails.mayUseTcp) {
            int rank = adapters.isAuto() && tcpProblems.isEmpty() ? TIERS.indexOf(Adapter.Kind.TCP) : LAST_RESORT;
            tiers.computeIfAbsent(rank, _ -> new Tier()).candidates.add(new Candidate(tcp, 0, QueuePairType.UC));
        } else if (adapters.allowsTcp()) {
            unusable.add("tcp: the peer does not use tcp");
        }
        for (Tier tier : tiers.values())
            tier.candidates.sort(Comparator.comparingInt((Candidate each) -> -each.affinity)
                    .thenComparingInt(each -> Math.abs(each.rail.localIndex - each.rail.remoteIndex)));
        scheduleSilenceCheck();
    }

    private void add(PathCandidate path, PeerAddress peer, InetAddress via, boolean peerHasUc) {
        DeviceAddress theirs = peer.devices().get(path.peerIndex());
        try {
            RailDevice device =
                    shared.deviceFor(theirs.reachFrom(path.adapter(), peer.hostId(), via, shared.contextState));
            int localIndex = channel.rails.indexOf(device);
            if (localIndex < 0) return;
            int id = localIndex * MultirailProtocol.MAX_DEVICES + path.peerIndex();
            QueuePairAddress address = theirs.queuePair();
            Rail rail = channel.rails.add(
                    device.adapter.hasUd() && theirs.takesDatagrams()
                            ? new Rail(
                                    channel,
                                    device,
                                    id,
                                    device.probePair().routeTo(address),
                                    address.number(),
                                    Math.min(
                                            device.probePair().mtu,
                                            address.mtu().bytes()))
                            : new Rail(channel, device, id, address));
            int affinity = sharedBits(device.adapter.gid(), theirs.queuePair().gid());
            QueuePairType type = peerHasUc && device.hasUc() ? QueuePairType.UC : QueuePairType.RC;
            tiers.computeIfAbsent(rankOf(path), _ -> new Tier()).candidates.add(new Candidate(rail, affinity, type));
        } catch (RdmaException | IllegalArgumentException failure) {
            unusable.add(path.adapter() + ": " + failure.getMessage());
        }
    }

    private int rankOf(PathCandidate path) {
        if (!shared.contextState.adapters.isAuto()) return 0;
        return path.adapter().kind == path.peerKind() ? TIERS.indexOf(path.peerKind()) : TIERS.size();
    }

    /** Hosts of one IPv4 subnet count as equally near, whatever their last bytes. */
    private static int sharedBits(Gid one, Gid other) {
        long high = one.high() ^ other.high();
        if (high != 0) return Long.numberOfLeadingZeros(high);
        int maxLowBits = one.isIpv4() ? Long.SIZE - Byte.SIZE : 0;
        return Long.SIZE + Math.min(Long.numberOfLeadingZeros(one.low() ^ other.low()), maxLowBits);
    }

    private List<Candidate> candidates() {
        return tiers.isEmpty() ? List.of() : tiers.firstEntry().getValue().candidates;
    }

    /** Probes the chosen rails, and the paths that would bring in another device. It may fail the channel. */
    void probe() {
        update();
        for (Candidate candidate : candidates()) {
            if (chosen.contains(candidate)) candidate.rail.handshake.offer(candidate.type);
            if (chosen.contains(candidate) || addsDevice(candidate, chosen)) candidate.rail.handshake.probe();
            else release(candidate);
        }
    }

    private static void release(Candidate candidate) {
        RailControl control = candidate.rail.handshake.control();
        if (control != null) control.onUnused();
    }

    /** Returns why no probe can be sent on the path, or null. */
    private static @Nullable String controlFailureOf(Candidate candidate) {
        RailControl control = candidate.rail.handshake.control();
        return control == null ? null : control.failure;
    }

    private void scheduleSilenceCheck() {
        if (tiers.size() > 1)
            silenceCheck.start(
                    SilentPathDetector.checkNanos(shared.context.options().connectTimeout()));
    }

    /** The slower tiers are probed seldom, and mostly never, so that a crowd of callers does not flood them. */
    private void probeSlowerTiers() {
        if (!channel.isSearching()) return;
        for (Tier tier : tiers.values()) tier.isCheckDue = true;
        for (Tier tier : tiers.tailMap(tiers.firstKey(), false).values())
            tier.candidates.forEach(candidate -> candidate.rail.handshake.probe());
        scheduleSilenceCheck();
    }

    /** Returns whether answers are outstanding on which the selector would act. */
    boolean awaitsAnswers() {
        return isPairing || chosen.isEmpty();
    }

    /** The peer has answered a probe on this rail. It may fail the channel. */
    void onAnswer(Rail rail, boolean isPeerBusy) {
        tiers.forEach((rank, tier) -> {
            if (tier.candidates.stream().noneMatch(candidate -> candidate.rail.equals(rail))) return;
            tier.silence = new SilentPathDetector();
            for (Tier better : tiers.headMap(rank).values()) {
                if (better.isCheckDue) better.silence.onAnswerElsewhere(isPeerBusy || shared.isBusy());
                better.isCheckDue = false;
            }
        });
        update();
    }

    private void update() {
        boolean wasDeclined = candidates().stream().anyMatch(candidate -> candidate.rail.handshake.wasDeclined);
        while (channel.isSearching() && !tiers.isEmpty() && hasTierFailed()) giveUpTier();
        if (!tiers.isEmpty()) chooseRails();
        else
            channel.fail(
                    wasDeclined ? RdmaException.Kind.REFUSED : RdmaException.Kind.UNAVAILABLE,
                    ConnectFailures.noPath(channel.peerName, passedOver()));
    }

    private boolean hasTierFailed() {
        Tier tier = tiers.firstEntry().getValue();
        Rail first = tier.candidates.getFirst().rail;
        if (first.isOnTcp()) return first.handshake.problem != null;
        return tier.silence.isBrokenForDatagrams(first.device.adapter, isPeerOtherUser)
                || (chosen.isEmpty()
                        ? tier.candidates.stream().allMatch(each -> controlFailureOf(each) != null)
                        : chosen.stream().allMatch(each -> each.rail.handshake.problem != null));
    }

    private void giveUpTier() {
        givenUp.addAll(reasonsOfTier());
        for (Candidate candidate : chosen) candidate.rail.handshake.closeDataPairs();
        candidates().forEach(RailSelector::release);
        chosen.clear();
        isPairing = false;
        tiers.pollFirstEntry();
    }

    private void chooseRails() {
        List<Candidate> answered = choose(candidate -> candidate.rail.handshake.hasAnswered);
        if (answered.size() == chosen.size()) return;
        long now = shared.loop.now();
        if (!isPairing) pairingSince = now;
        isPairing = now - pairingSince < PAIRING_NANOS && !answered.equals(choose(_ -> true));
        if (isPairing) return;
        for (Candidate candidate : answered.subList(chosen.size(), answered.size())) {
            chosen.add(candidate);
            candidate.rail.handshake.offer(candidate.type);
            candidate.rail.handshake.probe();
        }
    }

    /** Returns the chosen paths, then those between two unused devices, and then those that share a least used one. */
    private List<Candidate> choose(Predicate<Candidate> works) {
        List<Candidate> choice = new ArrayList<>(chosen);
        while (true) {
            Optional<Candidate> next = candidates().stream()
                    .filter(each -> works.test(each) && addsDevice(each, choice))
                    .min(Comparator.comparingLong(each -> localUses(each, choice) + remoteUses(each, choice)));
            if (next.isEmpty()) return choice;
            choice.add(next.get());
        }
    }

    private static boolean addsDevice(Candidate candidate, List<Candidate> choice) {
        return localUses(candidate, choice) == 0 || remoteUses(candidate, choice) == 0;
    }

    private static long localUses(Candidate candidate, List<Candidate> choice) {
        return choice.stream()
                .filter(each -> each.rail.localIndex == candidate.rail.localIndex)
                .count();
    }

    private static long remoteUses(Candidate candidate, List<Candidate> choice) {
        return choice.stream()
                .filter(each -> each.rail.remoteIndex == candidate.rail.remoteIndex)
                .count();
    }

    /** Returns why the tier in use has no rail, or once it has one, why some of its chosen rails have failed. */
    private List<String> reasonsOfTier() {
        List<String> reasons = new ArrayList<>();
        for (Candidate candidate : chosen.isEmpty() ? candidates() : chosen) {
            String problem = candidate.rail.handshake.problem;
            if (problem == null) problem = controlFailureOf(candidate);
            if (problem != null) reasons.add(candidate.rail + ": " + problem);
            else if (channel.isSearching()) reasons.add(candidate.rail + ": a probe of full size got no answer");
        }
        return reasons;
    }

    /** Returns why the better kinds of device were not taken, or, before any rail works, why none does. */
    List<String> passedOver() {
        boolean isSlowTier = !tiers.isEmpty() && tiers.firstKey() >= TIERS.indexOf(Adapter.Kind.TCP);
        Stream<String> relevant =
                unusable.stream().filter(reason -> chosen.isEmpty() || (isSlowTier && !reason.startsWith("udp")));
        return Stream.concat(relevant, Stream.concat(givenUp.stream(), reasonsOfTier().stream()))
                .distinct()
                .toList();
    }
}

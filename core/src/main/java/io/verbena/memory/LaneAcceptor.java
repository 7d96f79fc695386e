package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.internal.metrics.CounterSchema;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * A server's end of the one-sided lanes that other nodes open. One watch at the control plane tells it of their records,
 * and a lane lasts as long as its record does. Nothing runs for a lane that is connected, not even a keep-alive, and the
 * work for a record does not depend on the number of lanes. Used on the background loop.
 */
final class LaneAcceptor {
    static final int MAX_LANES_PER_NODE = 64;

    /** The records of this many answers fit into what the coordinator keeps for one node. */
    static final int MAX_LANES = 8192;

    static final CounterSchema<LaneAcceptor> COUNTERS = CounterSchema.<LaneAcceptor>empty()
            .level("clients.connected", "Clients whose one-sided lanes a server answers now", it -> it.clients)
            .level("lanes.answered", "One-sided lanes that a server answers now", it -> it.lanes)
            .count("lanes.refused", "One-sided lanes that a server could not answer", it -> it.refusals);

    /** Names a lane by the node that has opened it, and its number there. */
    record LaneKey(int node, int number) {}

    final NodeResources resources;
    final AcceptedLaneQueues queues;

    /** Tests lower this. */
    int maxLanes = MAX_LANES;

    /** Each node's lanes by their numbers. A node without lanes has no entry. */
    private final Map<Integer, Map<Integer, AcceptedLane>> lanesByNode = new HashMap<>();

    /** The newest record of each lane that the loop has yet to read, so that a slow loop piles up no old ones. */
    private final Map<LaneKey, byte[]> unread = new ConcurrentHashMap<>();

    /** The records of the lanes that found no room, oldest first. The control plane's own limits bound them. */
    private final SequencedMap<LaneKey, byte[]> awaitingRoom = new LinkedHashMap<>();

    private final AtomicBoolean isStarted = new AtomicBoolean();
    private long clients;
    private long lanes;
    private long refusals;

    LaneAcceptor(NodeResources resources) {
        this.resources = resources;
        this.queues = new AcceptedLaneQueues(resources);
    }

    long lanes() {
        return lanes;
    }

    static RdmaException cannotWatch() {
        return new RdmaException(
                RdmaException.Kind.UNSUPPORTED,
                "Dynamic clients, RemoteMemory and one-sided lanes need a control plane that implements Claim.watch. Implement it, or use the coordinator or etcd.");
    }

    /** Any thread may call this, any number of times. */
    void start() {
        ControlPlane.Claim claim = resources.membership.claim();
        if (!claim.canWatch() || isStarted.getAndSet(true)) return;

        claim.watch(LaneRecord.requestsTo(resources.membership.id()), this::onRecord);
    }

    /** Runs on the control plane's thread. */
    private void onRecord(int node, String name, byte[] record) {
        Deployment deployment = resources.membership.deployment();
        String number = name.substring(name.lastIndexOf('/') + 1);
        if (node < 0 || node >= deployment.servers() + deployment.maxClients() || !number.matches("-?[0-9]{1,10}"))
            return;
        var key = new LaneKey(node, (int) Long.parseLong(number));
        boolean isExpected = name.equals(LaneRecord.nameOfRequest(key.number, resources.membership.id()))
                && deployment.connects(deployment.roleOf(node), Role.SERVER);
        if (isExpected && unread.put(key, record) == null)
            resources.background().execute(() -> onRequest(key, Objects.requireNonNull(unread.remove(key))));
    }

    private void onRequest(LaneKey key, byte[] record) {
        if (resources.failure != null) return;
        awaitingRoom.remove(key);
        LaneRecord request = record.length == 0 ? null : decode(key, record);
        boolean wasConnected = wantsAnyLane(key.node);
        if (request != null) {
            // After an outage, a new holder of the id can show up before the old holder's records count as gone.
            for (AcceptedLane lane : List.copyOf(lanesOf(key.node).values())) {
                if (lane.isWanted() && !lane.isWantedBy(request.incarnation())) lane.onRequest(null);
            }
        }
        AcceptedLane lane = lanesOf(key.node).get(key.number);
        if (lane == null && request != null) lane = admit(key);
        if (lane != null) lane.onRequest(request);
        else if (request != null && lanes >= maxLanes) awaitingRoom.put(key, record);
        if (resources.membership.deployment().roleOf(key.node) == Role.CLIENT && wasConnected != wantsAnyLane(key.node))
            clients += wasConnected ? -1 : 1;
    }

    private Map<Integer, AcceptedLane> lanesOf(int node) {
        return lanesByNode.getOrDefault(node, Map.of());
    }

    private boolean wantsAnyLane(int node) {
        return lanesOf(node).values().stream().anyMatch(AcceptedLane::isWanted);
    }

    /** Whether an earlier holder of that id still has a queue pair here, through which it might write. */
    boolean hasPredecessor(int node, long incarnation) {
        return lanesOf(node).values().stream().anyMatch(lane -> lane.isConnectedToOtherThan(incarnation));
    }

    /** Returns null for a record that this node must not trust, such as one that lacks the secret. */
    private @Nullable LaneRecord decode(LaneKey key, byte[] record) {
        try {
            return LaneRecord.of(resources.membership.decode(key.node, record));
        } catch (RdmaException | IllegalArgumentException failure) {
            onRefused(key, Membership.rejectionOf(key.node, failure).getMessage());
            return null;
        }
    }

    private @Nullable AcceptedLane admit(LaneKey key) {
        if (lanes >= maxLanes
                || lanesOf(key.node).values().stream()
                                .filter(AcceptedLane::isWanted)
                                .count()
                        >= MAX_LANES_PER_NODE) {
            onRefused(
                    key,
                    "A server answers %d lanes of a node, and %d in all. Open fewer."
                            .formatted(MAX_LANES_PER_NODE, maxLanes));
            return null;
        }
        var lane = new AcceptedLane(this, key);
        lanesByNode.computeIfAbsent(key.node, _ -> new HashMap<>()).put(key.number, lane);
        lanes++;
        return lane;
    }

    /** To limit the log, only the 1st, 2nd, 4th, 8th... refusal is logged. */
    void onRefused(LaneKey key, String why) {
        if (Long.bitCount(++refusals) != 1) return;
        System.getLogger(MemoryNode.class.getName())
                .log(
                        Level.WARNING,
                        "Node %d cannot answer a lane of node %d. %s"
                                .formatted(resources.membership.id(), key.node, why));
    }

    void forget(LaneKey key) {
        lanesOf(key.node).remove(key.number);
        if (lanesOf(key.node).isEmpty()) lanesByNode.remove(key.node);
        lanes--;
        if (!awaitingRoom.isEmpty()) resources.background().execute(this::admitWaiting);
    }

    private void admitWaiting() {
        while (!awaitingRoom.isEmpty() && lanes < maxLanes) {
            Map.Entry<LaneKey, byte[]> oldest = awaitingRoom.pollFirstEntry();
            onRequest(oldest.getKey(), oldest.getValue());
        }
    }

    /** Closes every lane at once. Call this when the node has failed, or after its background loop has stopped. */
    void close() {
        lanesByNode.values().forEach(ofNode -> ofNode.values().forEach(AcceptedLane::close));
        lanesByNode.clear();
        awaitingRoom.clear();
        clients = lanes = 0;
        isStarted.set(true);
    }
}

package io.verbena.memory;

import io.verbena.base.Counters;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ConnectionGauges;
import io.verbena.internal.runtime.ContextState;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Sums the counters of a node's lanes, for the node and for its context. Thread-safe. */
final class NodeCounters {
    private static final CounterSchema<NodeCounters> COUNTERS = LaneAcceptor.COUNTERS
            .<NodeCounters>within(it -> it.acceptor)
            .and(ConnectionGauges.of(NodeCounters::connectionsOn));

    private final LaneAcceptor acceptor;
    private final ContextState contextState;
    private final Set<Lane> openLanes = ConcurrentHashMap.newKeySet();
    private final CounterTotals<Lane> ownTraffic = new CounterTotals<>(Lane.COUNTERS);

    NodeCounters(LaneAcceptor acceptor) {
        this.acceptor = acceptor;
        this.contextState = acceptor.resources.contextState;
    }

    void open() {
        nodesOf(contextState).add(this);
    }

    /** Reports the groups to the context's watchers, which must happen on the user's thread. */
    static void announce(ContextState contextState) {
        var _ = nodesOf(contextState);
        var _ = trafficOf(contextState);
    }

    private static CounterTotals<NodeCounters> nodesOf(ContextState contextState) {
        return contextState.counterRegistry.totalsOf("memory", COUNTERS);
    }

    private static CounterTotals<Lane> trafficOf(ContextState contextState) {
        return contextState.counterRegistry.totalsOf("memory", Lane.COUNTERS);
    }

    /** A lane has a connection to each of its nodes, and a server one for each lane that it answers. */
    private long connectionsOn(Adapter.Kind kind) {
        if (acceptor.resources.adapter.kind != kind) return 0;
        return acceptor.lanes()
                + openLanes.stream()
                        .flatMap(lane -> lane.state.peers.stream())
                        .filter(peer -> peer.isUp)
                        .count();
    }

    void add(Lane lane) {
        openLanes.add(lane);
        ownTraffic.add(lane);
        trafficOf(contextState).add(lane);
    }

    void remove(Lane lane) {
        openLanes.remove(lane);
        ownTraffic.remove(lane);
        trafficOf(contextState).remove(lane);
    }

    Counters view() {
        return Counters.builder()
                .addAll(ownTraffic.counters())
                .addAll(COUNTERS.of(this))
                .build();
    }

    void close() {
        nodesOf(contextState).remove(this);
    }
}

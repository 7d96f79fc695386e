package io.verbena.sim;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.conformance.Host;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;

/** Two hosts of a simulation, with an RC connection between them. */
record ConnectedHosts(Host near, RcQueuePair nearPair, Host far, RcQueuePair farPair) {
    static ConnectedHosts in(Simulation simulation, QueuePairOptions options) {
        return between(Host.on(simulation.newDevice()), Host.on(simulation.newDevice()), options);
    }

    /** Both ends start a few packets below the wrap of the PSN. */
    static ConnectedHosts between(Host near, Host far, QueuePairOptions options) {
        var connection = new ConnectedHosts(near, near.rc(options), far, far.rc(options));
        connect(connection.nearPair, connection.farPair);
        connect(connection.farPair, connection.nearPair);
        return connection;
    }

    private static void connect(RcQueuePair pair, RcQueuePair peer) {
        QueuePairOptions options = pair.options();
        pair.initialize();
        pair.modify(
                QueuePairState.RTR,
                QueuePairAttributes.builder()
                        .route(pair.routeTo(peer.address()))
                        .pathMtu(peer.address().mtu())
                        .destinationQueuePair(peer.number())
                        .receivePsn(0xFF_FFFD)
                        .responderReadDepth(options.readDepth())
                        .minRnrTimer(options.minRnrTimer())
                        .build());
        pair.modify(
                QueuePairState.RTS,
                QueuePairAttributes.builder()
                        .sendPsn(0xFF_FFFD)
                        .requesterReadDepth(options.readDepth())
                        .timeout(options.timeout())
                        .retryCount(options.retryCount())
                        .rnrRetryCount(options.rnrRetryCount())
                        .build());
    }

    long nearCount(String name) {
        return near.device.counters().get(name);
    }

    long farCount(String name) {
        return far.device.counters().get(name);
    }
}

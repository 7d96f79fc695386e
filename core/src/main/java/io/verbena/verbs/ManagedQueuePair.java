package io.verbena.verbs;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairAttributes.Name;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionParameters;
import java.time.Duration;

/** A queue pair that a {@link Connection} moves through its states. */
final class ManagedQueuePair {
    /** Linux takes an ACK timeout of 0 for the shortest, so the longest stands in for none. */
    private static final int LONGEST_ACK_TIMEOUT = 31;
    /** librdmacm takes a depth of 255 for the device's limit. */
    private static final int MAX_READ_DEPTH = 254;

    final RcQueuePair pair;
    private final ConnectOptions options;
    private int responderResources;
    private int initiatorDepth;
    private boolean hasLeftInit;

    /** Checks the arguments, and moves the queue pair to INIT. From now on, closing or resetting it closes the connection. */
    ManagedQueuePair(
            Device device, RcQueuePair pair, ConnectOptions options, int maxPrivateBytes, Connection connection) {
        checkPrivateData(options.privateData(), maxPrivateBytes);
        pair.checkUsableOn(device);
        if (pair.connection != null)
            throw new IllegalStateException("The %s has a connection already. Close that first.".formatted(pair));
        if (isOnIwarp(pair) && pair.state() == QueuePairState.ERROR)
            throw new IllegalStateException(
                    "On iWARP a queue pair that has failed cannot be used again. Make a new one.");
        pair.ensureInitialized();
        pair.connection = connection;
        this.pair = pair;
        this.options = options;
        int depth = Math.min(pair.options().readDepth(), MAX_READ_DEPTH);
        this.responderResources = (int) Math.min(depth, device.limit(Limit.RESPONDER_READ_DEPTH));
        this.initiatorDepth = (int) Math.min(depth, device.limit(Limit.REQUESTER_READ_DEPTH));
    }

    /** Frees the queue pair of an earlier connection that has ended. Call this without a manager's lock. */
    static void closeEndedConnection(RcQueuePair pair) {
        Connection earlier = pair.connection;
        if (earlier != null && earlier.hasEnded()) earlier.close();
    }

    private static boolean isOnIwarp(RcQueuePair pair) {
        return !pair.domain().device.supports(Capability.CONNECT_BY_ADDRESS);
    }

    static void checkPrivateData(byte[] data, int maxBytes) {
        if (data.length <= maxBytes) return;
        throw new IllegalArgumentException(
                "This message holds at most %d bytes of private data, not %d. Send the rest over the connection."
                        .formatted(maxBytes, data.length));
    }

    Duration timeout() {
        return options.timeout();
    }

    ConnectionParameters parameters() {
        QueuePairOptions own = pair.options();
        Route route = Route.builder()
                .trafficClass(own.trafficClass())
                .hopLimit(own.hopLimit())
                .serviceLevel(own.serviceLevel())
                .flowLabel(own.flowLabel())
                .build();
        return new ConnectionParameters(
                pair.number(),
                responderResources,
                initiatorDepth,
                own.timeout() == 0 ? LONGEST_ACK_TIMEOUT : own.timeout(),
                own.retryCount(),
                own.rnrRetryCount(),
                own.sharedReceiveQueue().isPresent(),
                pair.path().port().mtu().min(own.maxMtu()),
                route,
                timeout().toNanos(),
                options.privateData());
    }

    /** Lowers the read depths to the peer's, and moves the queue pair to RTS. */
    void connect(ConnectionHandle connection, ConnectionEvent.Proposal peer) {
        responderResources = Math.min(responderResources, peer.initiatorDepth());
        initiatorDepth = Math.min(initiatorDepth, peer.responderResources());
        QueuePairAttributes init = connection.attributesFor(QueuePairState.INIT);
        QueuePairAttributes receiving = connection.attributesFor(QueuePairState.RTR);
        QueuePairAttributes sending = connection.attributesFor(QueuePairState.RTS);
        // Only iWARP has no route here. Its driver takes the last step itself, and agrees on the depths.
        if (receiving.has(Name.ROUTE)) {
            receiving = receiving.toBuilder()
                    .responderReadDepth(responderResources)
                    .minRnrTimer(pair.options().minRnrTimer())
                    .build();
            sending = sending.toBuilder().requesterReadDepth(initiatorDepth).build();
        } else {
            sending = QueuePairAttributes.none();
        }
        hasLeftInit = true;
        pair.modifyAsManaged(QueuePairState.INIT, init);
        pair.modifyAsManaged(QueuePairState.RTR, receiving);
        pair.modifyAsManaged(QueuePairState.RTS, sending);
    }

    /** On iWARP the driver has moved a caller's queue pair to RTS by itself. */
    void onEstablished() {
        if (!hasLeftInit) pair.modifyAsManaged(QueuePairState.RTS, QueuePairAttributes.none());
        hasLeftInit = true;
    }

    /** Flushes a queue pair that has been connected. One that has not stays ready for another attempt. */
    void stop() {
        try {
            if (hasLeftInit) pair.modify(QueuePairState.ERROR);
        } catch (RdmaException _) {
            // The device has failed, which has stopped the queue pair too.
        }
    }

    /** On iWARP a queue pair that fails resets its TCP connection, so there it is stopped only once the peer has answered. */
    void onDisconnecting() {
        if (!isOnIwarp(pair)) stop();
    }

    void release() {
        pair.connection = null;
    }
}

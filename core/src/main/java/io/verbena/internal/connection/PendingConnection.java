package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.transport.ChosenPath;
import io.verbena.verbs.QueuePairAddress;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;

/**
 * One end of one handshake by datagrams, with the queue pair that it is about. After the confirmation the answerer
 * sends a probe, and the caller one back: that shows that the path works, and that both ends still want it.
 */
abstract class PendingConnection implements RcConnection.Listener {
    // The fields of the terms. The owner's begin at Mesh.FIRST_OWN_TERM.
    static final int QUEUE_PAIR = 1;
    static final int PASSED_OVER = 2;

    final Connector mesh;
    final DeviceQueues dock;
    final HandshakeQueuePair.Target target;
    final RcConnection connection;
    final Handshake handshake;
    /** Established or given up. */
    boolean isOver;

    PendingConnection(
            Connector mesh,
            DeviceQueues dock,
            HandshakeQueuePair.Target target,
            Function<HandshakeFields, Handshake> begin) {
        this.mesh = mesh;
        this.dock = dock;
        this.target = target;
        this.connection = new RcConnection(mesh, dock, this);
        this.handshake = begin.apply(
                mesh.owner.terms(dock).with(QUEUE_PAIR, connection.address().toBytes()));
    }

    /** Stays known for as long as its connection lasts, so that late repetitions are recognised. */
    final void enter(Map<UUID, PendingConnection> known) {
        known.put(handshake.key(), this);
        connection.whenClosed(() -> known.remove(handshake.key(), this));
    }

    abstract void on(Handshake.Event event);

    final void repeat() {
        dock.welcome.trySend(target, handshake.latest());
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException}. */
    final void connectPair() {
        connection.connect(QueuePairAddress.fromBytes(handshake.theirs().bytes(QUEUE_PAIR)));
    }

    /** Returns the connection's new listener. */
    final RcConnection.Listener establish(List<String> passedOver) {
        isOver = true;
        return mesh.establish(new EstablishedConnection(
                handshake.peer(),
                connection,
                handshake.theirs(),
                handshake.peerNonce().getMostSignificantBits(),
                ChosenPath.of(dock.adapter.toString(), passedOver)));
    }

    void giveUp(Refusal why) {
        if (isOver) return;
        isOver = true;
        dock.welcome.trySend(target, handshake.withdraw(why));
        connection.retire(() -> {});
    }
}

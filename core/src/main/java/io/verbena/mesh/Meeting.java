package io.verbena.mesh;

import io.verbena.base.RdmaException;
import io.verbena.link.Handshake;
import io.verbena.link.Refusal;
import io.verbena.link.Terms;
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
abstract class Meeting implements Connection.Listener {
    // The fields of the terms. The owner's begin at Mesh.FIRST_OWN_TERM.
    static final int QUEUE_PAIR = 1;
    static final int PASSED_OVER = 2;

    final Mesh mesh;
    final Dock dock;
    final Welcome.Target target;
    final Connection connection;
    final Handshake handshake;
    /** Established or given up. */
    boolean isOver;

    Meeting(Mesh mesh, Dock dock, Welcome.Target target, Function<Terms, Handshake> begin) {
        this.mesh = mesh;
        this.dock = dock;
        this.target = target;
        this.connection = new Connection(mesh, dock, this);
        this.handshake = begin.apply(
                mesh.owner.terms(dock).with(QUEUE_PAIR, connection.address().toBytes()));
    }

    /** Stays known for as long as its connection lasts, so that late repetitions are recognised. */
    final void enter(Map<UUID, Meeting> known) {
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
    final Connection.Listener establish(List<String> passedOver) {
        isOver = true;
        return mesh.establish(new Established(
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

package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import java.lang.foreign.MemorySegment;

/** The answering end of a meeting. Its queue pair is connected only once the caller has proved the secret. */
final class InboundConnection extends PendingConnection {
    final long cameAt;
    private final EventLoop.Timer expiry;
    private boolean isProbing;

    InboundConnection(Connector mesh, DeviceQueues dock, HandshakeQueuePair.Target sender, HandshakeMessage hello) {
        super(mesh, dock, sender, terms -> Handshake.answer(mesh.self, hello, terms));
        cameAt = mesh.loop.now();
        expiry = mesh.loop.newTimer(this::expire);
        expiry.start(mesh.options.connectTimeout());
    }

    boolean isProbing() {
        return isProbing;
    }

    @Override
    void on(Handshake.Event event) {
        if (isOver) return;
        switch (event) {
            case REPEATED -> repeat();
            case CONFIRMED -> onConfirmed();
            case REFUSED -> giveUp(Refusal.FORGOTTEN);
            case NONE, ACKNOWLEDGED -> {}
        }
    }

    private void onConfirmed() {
        if (isProbing || dock.isCrowded() || !mesh.makeWayFor(handshake.peer())) return;
        String full = mesh.owner.whyNoRoomFor(handshake.peer());
        if (full != null) {
            giveUp(new Refusal(Refusal.Scope.PEER, full));
            return;
        }
        try {
            connectPair();
            isProbing = true;
            connection.probe();
        } catch (RdmaException | IllegalArgumentException failure) {
            giveUp(new Refusal(Refusal.Scope.PATH, String.valueOf(failure.getMessage())));
        }
    }

    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int immediate) {
        leave();
        establish(handshake.confirmation().lines(PASSED_OVER));
    }

    @Override
    public void onCompleted(int token) {}

    @Override
    public void onBroken(String reason) {
        giveUp(new Refusal(Refusal.Scope.PATH, "its probe failed"));
    }

    void expire() {
        mesh.tally.expired++;
        giveUp(Refusal.FORGOTTEN);
    }

    @Override
    void giveUp(Refusal why) {
        leave();
        super.giveUp(why);
    }

    private void leave() {
        expiry.stop();
        mesh.reception.remove(this);
    }
}

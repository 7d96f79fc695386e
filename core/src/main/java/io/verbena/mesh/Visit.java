package io.verbena.mesh;

import io.verbena.base.RdmaException;
import io.verbena.link.Greeting;
import io.verbena.link.Handshake;
import io.verbena.link.Loop;
import io.verbena.link.Refusal;
import java.lang.foreign.MemorySegment;

/** The answering end of a meeting. Its queue pair is connected only once the caller has proved the secret. */
final class Visit extends Meeting {
    final long cameAt;
    private final Loop.Timer expiry;
    private boolean isProbing;

    Visit(Mesh mesh, Dock dock, Welcome.Target sender, Greeting hello) {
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

package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** The calling end of a meeting. Its dial decides when to confirm, and when to give up. */
final class OutboundConnection extends PendingConnection {
    enum Stage {
        GREETING,
        ANSWERED,
        PROBING
    }

    /** Small enough for any Ethernet, so that it is the probe which finds a path that drops full packets. */
    private static final int MAX_CONFIRMATION_BYTES = 1024;

    private final PathSelector dial;
    private Stage stage = Stage.GREETING;
    private long stageBeganAt;
    private List<String> passedOver = List.of();
    private boolean isProbed;

    OutboundConnection(Connector mesh, PathSelector dial, DeviceQueues dock, HandshakeQueuePair.Target target) {
        super(mesh, dock, target, terms -> Handshake.call(mesh.self, dial.peer, terms));
        this.dial = dial;
        this.stageBeganAt = mesh.loop.now();
    }

    Stage stage() {
        return stage;
    }

    long nanosInStage() {
        return mesh.loop.now() - stageBeganAt;
    }

    private void enter(Stage next) {
        stage = next;
        stageBeganAt = mesh.loop.now();
    }

    @Override
    void on(Handshake.Event event) {
        if (isOver) return;
        switch (event) {
            case ACKNOWLEDGED -> {
                enter(Stage.ANSWERED);
                dial.decide();
            }
            case REPEATED -> repeat();
            case REFUSED -> dial.onRefused(this, handshake.refusal());
            case NONE, CONFIRMED -> {}
        }
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException}. */
    void confirm(List<String> reasons) {
        connectPair();
        passedOver = reasons;
        int room = Math.min(connection.mtu(), MAX_CONFIRMATION_BYTES)
                - HandshakeMessage.MIN_BYTES
                - HandshakeFields.FIELD_HEADER_BYTES;
        handshake.confirm(HandshakeFields.NONE.with(PASSED_OVER, String.join("\n", reasons), room));
        enter(Stage.PROBING);
        repeat();
    }

    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int immediate) {
        if (isProbed) {
            // The peer has this end's probe, although the device has yet to learn of that.
            establish(passedOver).onFrame(memory, offset, length, immediate);
        } else {
            isProbed = true;
            connection.probe();
        }
    }

    @Override
    public void onCompleted(int token) {
        establish(passedOver);
    }

    @Override
    public void onBroken(String reason) {
        dial.onRefused(this, new Refusal(Refusal.Scope.PATH, "the probe failed: " + reason));
    }
}

package io.verbena.messaging;

import io.verbena.base.RdmaException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A connection by host and port that is being made. It makes progress while its endpoint is polled. */
public final class PendingPeer {
    private @Nullable Peer peer;
    private @Nullable RdmaException failure;
    private Consumer<Peer> identifiedAction = _ -> {};
    private Consumer<RdmaException> failureAction = _ -> {};

    PendingPeer() {}

    /** The listener's acknowledgement has told who the peer is. The handshake may still fail. */
    void onIdentified(Peer known) {
        peer = known;
        identifiedAction.accept(known);
    }

    void fail(RdmaException cause) {
        failure = cause;
        failureAction.accept(cause);
    }

    void whenIdentified(Consumer<Peer> identified, Consumer<RdmaException> failed) {
        identifiedAction = identified;
        failureAction = failed;
    }

    /** Returns whether connecting has succeeded or failed. */
    public boolean isDone() {
        return failure != null
                || (peer != null && (peer.path().isPresent() || peer.state().hasEnded()));
    }

    /**
     * Returns the peer, which is the known peer if this endpoint was connected to the listener already.
     *
     * @throws RdmaException if connecting failed
     * @throws IllegalStateException before {@link #isDone}
     */
    public Peer peer() {
        if (failure != null) throw new RdmaException(failure.kind(), failure.getMessage(), failure);
        if (peer == null || !isDone())
            throw new IllegalStateException("Still connecting. Poll the endpoint until isDone().");
        if (peer.path().isEmpty()) peer.session.checkAccepting();
        return peer;
    }
}

package io.verbena.messaging;

import io.verbena.base.RdmaException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A connection by host and port that is under way. Polling its endpoint moves it on. */
public final class PendingPeer {
    private @Nullable Peer peer;
    private @Nullable RdmaException failure;
    private Consumer<Peer> identifiedListener = _ -> {};
    private Consumer<RdmaException> failureListener = _ -> {};

    PendingPeer() {}

    /** The address has been fetched. */
    void onIdentified(Peer known) {
        peer = known;
        identifiedListener.accept(known);
    }

    void fail(RdmaException cause) {
        failure = cause;
        failureListener.accept(cause);
    }

    void whenIdentified(Consumer<Peer> identified, Consumer<RdmaException> failed) {
        identifiedListener = identified;
        failureListener = failed;
    }

    /** Whether it has connected or failed. */
    public boolean isDone() {
        return failure != null
                || (peer != null && (peer.path().isPresent() || peer.state().hasEnded()));
    }

    /**
     * The peer, which is the known one if the endpoint there was connected already.
     *
     * @throws RdmaException if connecting failed
     * @throws IllegalStateException before it {@link #isDone}
     */
    public Peer peer() {
        if (failure != null) throw new RdmaException(failure.kind(), failure.getMessage(), failure);
        if (peer == null || !isDone())
            throw new IllegalStateException("Still connecting. Poll the endpoint until isDone().");
        if (peer.path().isEmpty()) peer.session.checkAccepting();
        return peer;
    }
}

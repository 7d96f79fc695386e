package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.transport.Lease;
import java.lang.System.Logger.Level;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Receives the events of a polled {@link Endpoint}. The methods run only within the endpoint's {@code poll},
 * {@code await} and {@code close}, and may call anything but those three. If a method throws, the endpoint's call
 * finishes its work and then throws the same exception; the event is not repeated.
 */
@FunctionalInterface
public interface EndpointHandler {
    /** Each peer's messages arrive once, and in the order in which the peer sent them. */
    void onMessage(Message message);

    /**
     * The peer's endpoint has handed the message to its handler. Only a reply can prove that the handler has acted on
     * the message. Each peer's results, good and bad, come in the order of the sends.
     */
    default void onSent(Peer peer, long handle) {}

    /**
     * After a failure of kind {@code REFUSED} the message was not delivered, and the connection goes on. After any
     * other failure the message may have been delivered. By default the failure is logged, unless the connection has
     * ended.
     */
    default void onSendFailed(Peer peer, long handle, RdmaException failure) {
        if (peer.state().hasEnded()) return;
        System.getLogger(Endpoint.class.getName()).log(Level.WARNING, failure.getMessage());
    }

    /** A peer that returned {@link Peer#BACK_PRESSURED} has room in its queue again. */
    default void onWritable(Peer peer) {}

    /**
     * The caller of an earlier request has cancelled it or has timed out, and would drop a reply. The request may have
     * been answered meanwhile. A caller that is gone shows in {@link #onDisconnected} instead.
     */
    default void onRequestCancelled(Peer peer, UUID id) {}

    /** A peer has connected, whichever end called. This event comes before the peer's first message. */
    default void onConnected(Peer peer) {}

    /**
     * This is a peer's last event, and follows the results of all its sends. It also comes for a peer that never
     * connected. By default the {@link Peer#failure}, if there is one, is logged.
     */
    default void onDisconnected(Peer peer) {
        peer.failure()
                .ifPresent(
                        failure -> System.getLogger(Endpoint.class.getName()).log(Level.WARNING, failure.getMessage()));
    }

    /**
     * Returns the buffer for a message of more than {@link Endpoint#EAGER_BYTES}, or by default null, which takes a
     * buffer from the pool. The endpoint closes the lease, so return a {@link Lease#slice} of a lease that you mean to
     * keep. A lease that is too small refuses the message.
     *
     * @param announced has the sender, the size and the id, but no bytes yet
     */
    default @Nullable Lease bufferFor(Message announced) {
        return null;
    }

    /**
     * The message for which {@link #bufferFor} gave a buffer will not arrive. Nothing writes to the buffer any more.
     */
    default void onAbandoned(Message announced) {}
}

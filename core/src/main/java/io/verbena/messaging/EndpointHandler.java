package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.transport.Lease;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/**
 * Hears what happens at a polled {@link Endpoint}. Its methods run only within the endpoint's {@code poll}, {@code
 * await} and {@code close}, and may call anything but those three. What one throws, that call throws once it has
 * finished its work; the event is not repeated.
 */
@FunctionalInterface
public interface EndpointHandler {
    /** Each peer's messages come once, and in the order in which it sent them. */
    void onMessage(Message message);

    /**
     * The peer's endpoint has handed the message to its handler. Whether the handler has finished with it, only a reply
     * can say. Each peer's results, good and bad, come in the order of its sends.
     */
    default void onSent(Peer peer, long handle) {}

    /**
     * A message of kind {@code REFUSED} was not delivered, and the connection goes on. After any other failure it may
     * have been. By default the failure is logged, unless it is the whole connection's.
     */
    default void onSendFailed(Peer peer, long handle, RdmaException failure) {
        if (peer.state().hasEnded()) return;
        System.getLogger(Endpoint.class.getName()).log(Level.WARNING, failure.getMessage());
    }

    /** A peer that has pushed back has room in its queue again. */
    default void onWritable(Peer peer) {}

    /** Whichever end began it. This comes before the peer's first message. */
    default void onConnected(Peer peer) {}

    /**
     * The last that is heard of a peer, after the results of all its sends. That includes one that never connected. By
     * default its {@link Peer#failure}, if it has one, is logged.
     */
    default void onDisconnected(Peer peer) {
        peer.failure()
                .ifPresent(
                        failure -> System.getLogger(Endpoint.class.getName()).log(Level.WARNING, failure.getMessage()));
    }

    /**
     * Where a message of more than {@link Endpoint#EAGER_BYTES} is to go, or by default null, for a buffer of the
     * pool's. The endpoint takes the lease over, so give it a {@link Lease#slice} of one that you mean to keep. One that
     * is too small refuses the message.
     *
     * @param announced tells the sender, the size and the id, but has no bytes yet
     */
    default @Nullable Lease bufferFor(Message announced) {
        return null;
    }

    /** A message for which {@link #bufferFor} gave a buffer will not come. Nothing writes to that buffer any more. */
    default void onAbandoned(Message announced) {}
}

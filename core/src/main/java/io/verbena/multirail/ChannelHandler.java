package io.verbena.multirail;

import io.verbena.base.RdmaException;
import java.lang.System.Logger.Level;

/**
 * Hears what happens at a polled {@link MultirailEndpoint}. A channel's sends end in order, and so do its receives. The methods
 * run only within the endpoint's {@code poll}, {@code await} and {@code close}, and may call anything but those three.
 * What one throws, that call throws, and the later events wait for the next poll.
 */
public interface ChannelHandler {
    /** The message is in its buffer, whole. The buffer is the caller's again, and nothing can write to it any more. */
    default void onReceived(Channel channel, long id, long size) {}

    /** Every byte of the message is in the peer's buffer. */
    default void onSent(Channel channel, long id) {}

    /**
     * After a failure of kind {@code REFUSED} the message was larger than its buffer, and the channel goes on. After any
     * other it has ended, and the message may have arrived. By default a failure of the first kind is thrown, and any
     * other is logged, here or by {@link #onDisconnected}.
     */
    default void onSendFailed(Channel channel, long id, RdmaException failure) {
        if (failure.kind() == RdmaException.Kind.REFUSED) throw failure;
        if (channel.failure().isEmpty())
            System.getLogger(MultirailEndpoint.class.getName())
                    .log(Level.WARNING, "Send " + id + " may not have arrived. " + failure.getMessage());
    }

    /** By default a failure of kind {@code REFUSED} is thrown. The buffer is the caller's again, and may hold a part of the message. */
    default void onReceiveFailed(Channel channel, long id, RdmaException failure) {
        if (failure.kind() == RdmaException.Kind.REFUSED) throw failure;
    }

    /** Whichever end began it. */
    default void onConnected(Channel channel) {}

    /** The last that is heard of a channel, after all of its results. By default its failure, if it has one, is logged. */
    default void onDisconnected(Channel channel) {
        channel.failure()
                .ifPresent(failure ->
                        System.getLogger(MultirailEndpoint.class.getName()).log(Level.WARNING, failure.getMessage()));
    }
}

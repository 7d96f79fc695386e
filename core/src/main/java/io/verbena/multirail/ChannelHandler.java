package io.verbena.multirail;

import io.verbena.base.RdmaException;
import java.lang.System.Logger.Level;

/**
 * Receives the events of a polled {@link MultirailEndpoint}. A channel's sends end in order, and so do its receives.
 * The methods run only within the endpoint's {@code poll}, {@code await} and {@code close}, and may call anything but
 * those three. If a method throws, the endpoint's call throws the same, and later events wait for the next poll.
 */
public interface ChannelHandler {
    /** The message is in its buffer, whole. The buffer is the caller's again, and nothing can write to it any more. */
    default void onReceived(Channel channel, long id, long size) {}

    /** Every byte of the message is in the peer's buffer. */
    default void onSent(Channel channel, long id) {}

    /**
     * A failure of kind {@code REFUSED} means that the message was larger than its buffer, and the channel goes on. Any
     * other means that the channel has ended, and the message may have arrived. By default a failure of the first kind
     * is thrown, and any other is logged, here or by {@link #onDisconnected}.
     */
    default void onSendFailed(Channel channel, long id, RdmaException failure) {
        if (failure.kind() == RdmaException.Kind.REFUSED) throw failure;
        if (channel.failure().isEmpty())
            System.getLogger(MultirailEndpoint.class.getName())
                    .log(Level.WARNING, "Send " + id + " may not have arrived. " + failure.getMessage());
    }

    /**
     * The buffer is the caller's again, and may hold a part of the message. By default a failure of kind {@code
     * REFUSED} is thrown.
     */
    default void onReceiveFailed(Channel channel, long id, RdmaException failure) {
        if (failure.kind() == RdmaException.Kind.REFUSED) throw failure;
    }

    /** The channel has connected, whichever end began it. */
    default void onConnected(Channel channel) {}

    /** A channel's last event, after all of its results. By default it logs the channel's failure, if any. */
    default void onDisconnected(Channel channel) {
        channel.failure()
                .ifPresent(failure ->
                        System.getLogger(MultirailEndpoint.class.getName()).log(Level.WARNING, failure.getMessage()));
    }
}

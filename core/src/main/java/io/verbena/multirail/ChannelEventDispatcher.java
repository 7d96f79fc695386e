package io.verbena.multirail;

import io.verbena.base.RdmaException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Delivers a channel's events to the handler. An event is counted first, so a call that throws is not repeated. */
final class ChannelEventDispatcher {
    /** Why better devices were not taken. It is null until the channel connects. */
    volatile @Nullable List<String> passedOver;

    /** The failure of every transfer that has no result. It is null until the channel ends. */
    @Nullable
    RdmaException cause;

    private final Channel channel;
    private boolean isConnectDelivered;
    private boolean isDisconnectDelivered;

    ChannelEventDispatcher(Channel channel) {
        this.channel = channel;
    }

    /** The call to the handler must follow at once, and its arguments must not allocate. */
    private ChannelHandler handler() {
        channel.shared.pollGuard.enterUserCode();
        return channel.shared.handler;
    }

    /** Returns how many events it has delivered. */
    int deliver() {
        int events = 0;
        while (deliverNext()) {
            channel.shared.pollGuard.leaveUserCode();
            events++;
        }
        return events;
    }

    private boolean deliverNext() {
        ChunkSender sender = channel.sender;
        ChunkReceiver receiver = channel.receiver;
        RdmaException end = cause;
        if (!isConnectDelivered && passedOver != null) {
            isConnectDelivered = true;
            handler().onConnected(channel);
        } else if (receiver.reported < (end == null ? receiver.revoked : receiver.posted)) {
            deliverReceive(receiver);
        } else if (sender.reported < (end == null ? sender.released : sender.accepted)) {
            deliverSend(sender);
        } else if (end != null && !isDisconnectDelivered) {
            isDisconnectDelivered = true;
            // The handler has never been told of an inbound channel that did not connect.
            if (isConnectDelivered || channel.isCaller) handler().onDisconnected(channel);
        } else {
            return false;
        }
        return true;
    }

    /** The failure is made before the result is counted, so that running out of memory loses no result. */
    private void deliverReceive(ChunkReceiver receiver) {
        Transfer buffer = receiver.buffers.at(receiver.reported);
        RdmaException failure = failureOf(receiver.reported < receiver.completed, buffer.messageSize, buffer.size);
        receiver.reported++;
        buffer.release();
        if (failure != null) handler().onReceiveFailed(channel, buffer.id, failure);
        else handler().onReceived(channel, buffer.id, buffer.messageSize);
    }

    private void deliverSend(ChunkSender sender) {
        Transfer message = sender.transfers.at(sender.reported);
        RdmaException failure = failureOf(sender.reported < sender.acknowledged, message.size, message.messageSize);
        sender.reported++;
        message.release();
        if (failure != null) handler().onSendFailed(channel, message.id, failure);
        else handler().onSent(channel, message.id);
    }

    private @Nullable RdmaException failureOf(boolean hasArrived, long messageBytes, long bufferBytes) {
        if (!hasArrived) return lost(Objects.requireNonNull(cause));
        return messageBytes > bufferBytes ? tooLarge(messageBytes, bufferBytes) : null;
    }

    /** Returns a transfer's failure for a channel's. For a transfer, {@code REFUSED} must mean only "too large". */
    static RdmaException lost(RdmaException end) {
        return end.kind() == RdmaException.Kind.REFUSED
                ? new RdmaException(RdmaException.Kind.DISCONNECTED, end.getMessage(), end)
                : end;
    }

    private static RdmaException tooLarge(long message, long buffer) {
        return new RdmaException(
                RdmaException.Kind.REFUSED,
                "A message of %d bytes was not sent, because its buffer has %d. Post a larger one, or split the message."
                        .formatted(message, buffer));
    }
}

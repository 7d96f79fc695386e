package io.verbena.multirail;

import io.verbena.base.RdmaException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Tells the handler of one channel's events. Each is counted before the call, so one that throws is not repeated. */
final class ChannelEventDispatcher {
    /** Set when the channel connects. */
    volatile @Nullable List<String> passedOver;

    /** Set when it ends: what all that has no result fails with. */
    @Nullable
    RdmaException cause;

    private final Channel channel;
    private boolean isConnectDelivered;
    private boolean isDisconnectDelivered;

    ChannelEventDispatcher(Channel channel) {
        this.channel = channel;
    }

    /** For a call that follows at once, whose arguments take no allocation. */
    private ChannelHandler handler() {
        channel.shared.pollGuard.enterUserCode();
        return channel.shared.handler;
    }

    /** Returns how many there were. */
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
        } else if (receiver.reported < (end == null ? receiver.completed : receiver.posted)) {
            deliverReceive(receiver);
        } else if (sender.reported < (end == null ? sender.released : sender.accepted)) {
            deliverSend(sender);
        } else if (end != null && !isDisconnectDelivered) {
            isDisconnectDelivered = true;
            // The user has never heard of a caller that did not get as far as connecting.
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

    /** For a transfer, {@code REFUSED} is to mean that it was too large and nothing else. */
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

package io.verbena.multirail;

import io.verbena.base.RdmaException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Tells the handler of one channel's events. Each is counted before the call, so one that throws is not repeated. */
final class Results {
    /** Set when the channel connects. */
    volatile @Nullable List<String> passedOver;

    /** Set when it ends: what all that has no result fails with. */
    @Nullable
    RdmaException cause;

    private final Channel channel;
    private final ChannelHandler handler;
    private boolean isAnnounced;
    private boolean isOver;

    Results(Channel channel) {
        this.channel = channel;
        this.handler = channel.hub.handler;
    }

    /** Returns how many there were. */
    int deliver() {
        int events = 0;
        while (deliverNext()) events++;
        return events;
    }

    private boolean deliverNext() {
        Sender sender = channel.sender;
        Receiver receiver = channel.receiver;
        RdmaException end = cause;
        if (!isAnnounced && passedOver != null) {
            isAnnounced = true;
            handler.onConnected(channel);
        } else if (receiver.reported < (end == null ? receiver.completed : receiver.posted)) {
            deliverReceive(
                    receiver.buffers.at(receiver.reported), receiver.reported++ < receiver.completed ? null : end);
        } else if (sender.reported < (end == null ? sender.acknowledged : sender.accepted)) {
            deliverSend(sender.transfers.at(sender.reported), sender.reported++ < sender.acknowledged ? null : end);
        } else if (end != null && !isOver) {
            isOver = true;
            // The user has never heard of a caller that did not get as far as connecting.
            if (isAnnounced || channel.isCaller) handler.onDisconnected(channel);
        } else {
            return false;
        }
        return true;
    }

    private void deliverReceive(Transfer buffer, @Nullable RdmaException end) {
        buffer.release();
        if (end != null) handler.onReceiveFailed(channel, buffer.id, lost(end));
        else if (buffer.messageSize > buffer.size)
            handler.onReceiveFailed(channel, buffer.id, tooLarge(buffer.messageSize, buffer.size));
        else handler.onReceived(channel, buffer.id, buffer.messageSize);
    }

    private void deliverSend(Transfer message, @Nullable RdmaException end) {
        message.release();
        if (end != null) handler.onSendFailed(channel, message.id, lost(end));
        else if (message.size > message.messageSize)
            handler.onSendFailed(channel, message.id, tooLarge(message.size, message.messageSize));
        else handler.onSent(channel, message.id);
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

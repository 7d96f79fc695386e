package io.verbena.netty;

import io.netty.channel.Channel;
import io.netty.channel.RecvByteBufAllocator;

/** When a channel reads, by Netty's rules: on request or with auto-read, and only so much in one turn. */
@SuppressWarnings("deprecation") // Every transport of Netty's own uses these handles.
abstract class ReadLoop {
    private final Channel channel;
    private final Attachment attachment;
    private final Runnable deferredTurn = this::runDeferred;
    private boolean isRequested;
    private boolean isDeferred;

    ReadLoop(Channel channel, Attachment attachment) {
        this.channel = channel;
        this.attachment = attachment;
    }

    /** Whether there may be something to read. */
    abstract boolean isReady();

    /** Reads for one turn, as far as the handle allows. It passes each message to {@link #deliver}. */
    abstract void readSome(RecvByteBufAllocator.Handle handle);

    /** Whether to read although nobody has asked. */
    boolean isUrgent() {
        return false;
    }

    final void request() {
        isRequested = true;
        deferIfDue();
    }

    /** Any thread may call it. */
    final void withdrawRequest() {
        attachment.runAtHome(() -> isRequested = false);
    }

    /** A stream tells of its bytes once, so a turn that leaves some behind arranges the next. */
    final void run() {
        if (!isDue()) return;
        RecvByteBufAllocator.Handle handle = channel.unsafe().recvBufAllocHandle();
        handle.reset(channel.config());
        readSome(handle);
        deferIfDue();
    }

    final void deliver(Object message) {
        isRequested = false;
        channel.pipeline().fireChannelRead(message);
    }

    private boolean isDue() {
        return channel.isActive()
                && channel.isRegistered()
                && isReady()
                && (isRequested || channel.config().isAutoRead() || isUrgent());
    }

    private void deferIfDue() {
        if (isDeferred || !isDue()) return;
        isDeferred = true;
        attachment.handler().defer(deferredTurn);
    }

    private void runDeferred() {
        isDeferred = false;
        run();
    }
}

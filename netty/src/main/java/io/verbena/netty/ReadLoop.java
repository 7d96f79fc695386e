package io.verbena.netty;

import io.netty.channel.Channel;
import io.netty.channel.RecvByteBufAllocator;

/** Decides when a channel reads, by Netty's rules: on request or with auto-read, and a limited amount per pass. */
@SuppressWarnings("deprecation") // Netty deprecates RecvByteBufAllocator.Handle, but still requires it.
abstract class ReadLoop {
    private final Channel channel;
    private final ChannelIoHandle ioHandle;
    private final Runnable deferredTurn = this::runDeferred;
    private boolean isRequested;
    private boolean isDeferred;

    ReadLoop(Channel channel, ChannelIoHandle ioHandle) {
        this.channel = channel;
        this.ioHandle = ioHandle;
    }

    /** Whether there may be something to read. */
    abstract boolean isReady();

    /** Reads as much as the handle allows for one pass, and gives each message to {@link #deliver}. */
    abstract void readSome(RecvByteBufAllocator.Handle handle);

    /** Whether to read even though there is no request and auto-read is off. */
    boolean mustReadUnasked() {
        return false;
    }

    final void request() {
        isRequested = true;
        scheduleNextRead();
    }

    /** Cancels a pending read request. Any thread may call this. */
    final void cancelRequest() {
        ioHandle.runOnEventLoop(() -> isRequested = false);
    }

    /** Reads one pass. A stream announces new bytes only once, so a pass that leaves bytes unread schedules another. */
    final void run() {
        if (!shouldRead()) return;
        RecvByteBufAllocator.Handle handle = channel.unsafe().recvBufAllocHandle();
        handle.reset(channel.config());
        readSome(handle);
        scheduleNextRead();
    }

    final void deliver(Object message) {
        isRequested = false;
        channel.pipeline().fireChannelRead(message);
    }

    private boolean shouldRead() {
        return channel.isActive()
                && channel.isRegistered()
                && isReady()
                && (isRequested || channel.config().isAutoRead() || mustReadUnasked());
    }

    private void scheduleNextRead() {
        if (isDeferred || !shouldRead()) return;
        isDeferred = true;
        ioHandle.handler().defer(deferredTurn);
    }

    private void runDeferred() {
        isDeferred = false;
        run();
    }
}

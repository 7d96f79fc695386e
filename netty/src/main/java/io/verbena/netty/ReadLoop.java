package io.verbena.netty;

import io.netty.channel.Channel;
import io.netty.channel.RecvByteBufAllocator;

/** When a channel reads, by Netty's rules: on request or with auto-read, and only so much in one turn. */
@SuppressWarnings("deprecation") // Every transport of Netty's own uses these handles.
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

    /** Reads for one turn, as far as the handle allows. It passes each message to {@link #deliver}. */
    abstract void readSome(RecvByteBufAllocator.Handle handle);

    /** Whether to read although nobody has asked. */
    boolean mustReadUnasked() {
        return false;
    }

    final void request() {
        isRequested = true;
        scheduleNextRead();
    }

    /** Any thread may call it. */
    final void cancelRequest() {
        ioHandle.runOnEventLoop(() -> isRequested = false);
    }

    /** A stream tells of its bytes once, so a turn that leaves some behind arranges the next. */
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

package io.verbena.netty;

import io.netty.channel.Channel;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.IoEvent;
import io.netty.channel.IoEventLoop;
import io.netty.channel.IoHandle;
import io.netty.channel.IoRegistration;
import io.netty.util.concurrent.Future;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Registers a channel with its event loop. A queue pair cannot move between event loops, so a channel stays with the
 * first event loop that it was registered on.
 */
final class ChannelIoHandle implements IoHandle {
    private final Channel channel;
    private @Nullable VerbenaIoHandler handler;
    private @Nullable IoRegistration registration;

    ChannelIoHandle(Channel channel) {
        this.channel = channel;
    }

    static boolean isCompatibleWith(EventLoop loop) {
        return loop instanceof IoEventLoop io && io.isCompatible(ChannelIoHandle.class);
    }

    /** Runs {@code next} once the channel is registered, or fails the promise if it cannot be. */
    void register(ChannelPromise promise, Runnable next) {
        Future<IoRegistration> outcome = ((IoEventLoop) channel.eventLoop()).register(this);
        var _ = outcome.addListener(_ -> {
            if (!outcome.isSuccess()) {
                var _ = promise.setFailure(outcome.cause());
                return;
            }
            registration = outcome.getNow();
            VerbenaIoHandler found = registration.attachment();
            if (handler == null || handler.equals(found)) {
                handler = found;
                next.run();
            } else {
                cancel();
                var _ = promise.setFailure(new IllegalStateException(
                        "A Verbena channel cannot move to another event loop. Register it with the one that it had."));
            }
        });
    }

    VerbenaIoHandler handler() {
        return Objects.requireNonNull(handler);
    }

    /** Runs the action on the channel's event loop, or on this thread if the channel was never registered. */
    void runOnEventLoop(Runnable action) {
        if (handler == null) action.run();
        else handler.execute(action);
    }

    void cancel() {
        if (registration != null) registration.cancel();
        registration = null;
    }

    /** Does nothing, because the stream endpoint calls the channel's {@code StreamHandler} directly. */
    @Override
    public void handle(IoRegistration ignored, IoEvent event) {}

    /** Reports that the event loop's endpoint has failed, and the channel's stream with it. Closes the channel. */
    void fail(Throwable cause) {
        channel.pipeline().fireExceptionCaught(cause);
        close();
    }

    @Override
    public void close() {
        channel.unsafe().close(channel.unsafe().voidPromise());
    }
}

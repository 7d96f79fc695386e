package io.verbena.netty;

import io.netty.channel.Channel;
import io.netty.channel.ChannelPromise;
import io.verbena.stream.StreamSocket;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.concurrent.CompletableFuture;

/** Tracks a closed channel's stream until the written bytes are delivered, and reports a failure to deliver them. */
final class PendingChannelClose {
    private final Channel channel;
    private final StreamSocket stream;
    private final VerbenaIoHandler handler;
    private final CompletableFuture<Void> outcome = new CompletableFuture<>();

    PendingChannelClose(Channel channel, StreamSocket stream, VerbenaIoHandler handler) {
        this.channel = channel;
        this.stream = stream;
        this.handler = handler;
    }

    /** Closes or resets the stream. Call this on the stream's event loop. */
    void begin(boolean resets) {
        handler.pendingCloses.add(this);
        if (resets) stream.abort();
        else stream.close();
        check();
    }

    /** Completes the close if the stream has ended. Call this on the stream's event loop. */
    void check() {
        if (!stream.state().hasEnded() || !handler.pendingCloses.remove(this)) return;
        IOException failure = stream.closeFailure().orElse(null);
        if (failure == null) {
            outcome.complete(null);
            return;
        }
        // Most callers ignore the close future, so the failure is logged as well.
        VerbenaIoHandler.log(Level.WARNING, channel + " has closed without delivering all that was written", failure);
        outcome.completeExceptionally(failure);
    }

    void reportTo(ChannelPromise promise) {
        var _ = outcome.whenComplete((_, failure) -> {
            if (failure == null) promise.trySuccess();
            else promise.tryFailure(failure);
        });
    }
}

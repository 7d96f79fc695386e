package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.runtime.EventLoop;
import java.util.List;

/**
 * Tells when the devices have finished with all that a channel had posted at one moment. An acknowledgement shows only
 * that one copy of a chunk has arrived. Another copy may still wait in a send queue, and would read the message's lease
 * after its owner had got it back.
 */
final class SendQueueFence {
    private static final long TIMEOUT_NANOS = SECONDS.toNanos(1);

    private final Channel channel;
    private final EventLoop.Timer deadline;

    SendQueueFence(Channel channel) {
        this.channel = channel;
        this.deadline = channel.shared.loop.newTimer(this::force);
    }

    /** Puts the fence behind all that has been posted. */
    void raise() {
        List<Rail> rails = channel.rails.used;
        for (int i = 0; i < rails.size(); i++) {
            for (DataQueuePair dataPair : rails.get(i).handshake.dataPairs) dataPair.raiseFence();
        }
    }

    /** After a return of false the channel is marked ready when the fence may have passed, or after a second. */
    boolean hasPassed() {
        boolean hasPassed = true;
        List<Rail> rails = channel.rails.used;
        for (int i = 0; i < rails.size(); i++) hasPassed &= hasPassed(rails.get(i));
        if (hasPassed) deadline.stop();
        else if (!deadline.isRunning()) deadline.start(TIMEOUT_NANOS);
        return hasPassed;
    }

    private static boolean hasPassed(Rail rail) {
        boolean hasPassed = true;
        for (DataQueuePair dataPair : rail.handshake.dataPairs) hasPassed &= dataPair.hasPassedFence();
        return hasPassed;
    }

    /** Stops the queue pairs that have not passed the fence. Their rails get new ones. */
    void force() {
        for (Rail rail : channel.rails.used) {
            if (!hasPassed(rail)) rail.handshake.onBroken("its send queue did not drain");
        }
        channel.markReady();
    }

    void stop() {
        deadline.stop();
    }
}

package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Access;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.DeviceQueues;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.Region;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Gives a channel's buffers the keys under which the peer writes to them, and revokes those keys. A device that registers
 * without a system call gives a buffer a region of its own. A NIC binds a memory window for each rail, which takes effect only
 * when the request has completed. Where a buffer gets neither, its chunks come in fragments, which are copied.
 */
final class BufferKeys {
    /** A buffer up to this size gets no key, which would cost more than a copy. */
    private static final long MAX_UNEXPOSED_BYTES = 4096;

    /** A rail whose send queue holds up a bind or an invalidation for this long gets new queue pairs. */
    private static final long TIMEOUT_NANOS = SECONDS.toNanos(1);

    private final Channel channel;
    private final EventLoop.Timer deadline;

    /** The window that was waited for when the deadline was started, and how far its queue pair had come. */
    private @Nullable BoundWindow awaited;

    private long completedBefore;

    BufferKeys(Channel channel) {
        this.channel = channel;
        this.deadline = channel.shared.loop.newTimer(this::onDeadline);
    }

    /** Returns false, having granted nothing, if that has to wait. The channel is then marked ready in due time. */
    boolean tryGrant(Transfer buffer) {
        if (buffer.size <= MAX_UNEXPOSED_BYTES) return true;
        if (!tryRevoke(buffer)) return false;
        List<Rail> rails = channel.rails.used;
        long number = channel.receiver.granted;
        if (!tryPrepareWindows(buffer, rails, number)) {
            channel.markReady();
            return false;
        }
        for (int i = 0; i < rails.size() && buffer.windowCount < buffer.windows.length; i++)
            bind(buffer, rails.get(i), number);
        List<RailDevice> devices = channel.rails.devices;
        for (int index = 0; index < devices.size(); index++) register(buffer, devices.get(index).adapter, index);
        Rail tcp = channel.rails.tcp;
        if (tcp != null && tcp.isUp()) register(buffer, tcp.device.adapter, MultirailProtocol.TCP_INDEX);
        return true;
    }

    /** Returns false if a control call that a bind needs has to wait for a later poll. */
    private static boolean tryPrepareWindows(Transfer buffer, List<Rail> rails, long number) {
        try {
            for (int i = 0; i < rails.size(); i++) {
                WindowPool pool = poolOf(rails.get(i), number);
                if (pool == null) continue;
                DeviceQueues queues = rails.get(i).device.queues;
                if (!queues.tryRegister(buffer.block()) || (!pool.hasFreeWindow() && queues.isControlCallDeferred()))
                    return false;
            }
        } catch (RdmaException failure) {
            logUnexposed(failure);
        }
        return true;
    }

    /** The buffers take turns on a rail's queue pairs, because all chunks for one window have to use the same pair. */
    private static @Nullable WindowPool poolOf(Rail rail, long number) {
        DataQueuePair[] dataPairs = rail.handshake.dataPairs;
        return rail.isUp() ? dataPairs[(int) (number % dataPairs.length)].windows : null;
    }

    private void bind(Transfer buffer, Rail rail, long number) {
        WindowPool pool = poolOf(rail, number);
        if (pool == null) return;
        try {
            BoundWindow bound = pool.tryBind(buffer, (int) (number % rail.handshake.dataPairs.length));
            if (bound != null) buffer.windows[buffer.windowCount++] = bound;
            else if (pool.isUsedUp()) rail.handshake.onBroken("its memory windows have used up their keys");
        } catch (RdmaException | IllegalArgumentException failure) {
            logUnexposed(failure);
        }
    }

    private void register(Transfer buffer, Adapter adapter, int deviceIndex) {
        if (adapter.hasSlowControlCalls || !channel.rails.uses(adapter.kind)) return;
        try {
            Region key = adapter.domain.register(
                    buffer.region(adapter),
                    buffer.regionOffset(),
                    buffer.size,
                    Access.LOCAL_WRITE,
                    Access.REMOTE_WRITE);
            buffer.keys[deviceIndex] = key;
            buffer.remoteKeys[deviceIndex] = key.remote().key();
        } catch (RdmaException | IllegalArgumentException failure) {
            logUnexposed(failure);
        }
    }

    /** Without a key the chunks come in fragments, which is only slower. */
    private static void logUnexposed(RuntimeException failure) {
        System.getLogger(MultirailEndpoint.class.getName()).log(Level.DEBUG, "Cannot expose a buffer", failure);
    }

    /** Returns whether the granted keys work, so that the peer may be told of them. */
    boolean areInEffect(Transfer buffer) {
        for (int i = 0; i < buffer.windowCount; i++) {
            if (buffer.window(i).isSettled()) continue;
            await(buffer.window(i));
            return false;
        }
        return true;
    }

    /** Takes the next step of revoking the keys. Returns true once no device writes to the buffer any more. */
    boolean tryRevoke(Transfer buffer) {
        buffer.closeRegions();
        for (int i = buffer.windowCount - 1; i >= 0; i--) {
            BoundWindow bound = buffer.window(i);
            try {
                if (bound.pool.tryRelease(bound)) buffer.windows[i] = buffer.windows[--buffer.windowCount];
                else await(bound);
            } catch (RdmaException refusal) {
                bound.pool.dataPair.rail.handshake.onBroken(refusal.getMessage());
                channel.markReady();
            }
        }
        return buffer.windowCount == 0;
    }

    /** When this returns, no device writes to the buffer any more. On a NIC it takes system calls. */
    void revokeNow(Transfer buffer) {
        buffer.closeRegions();
        while (buffer.windowCount > 0) {
            BoundWindow bound = buffer.window(buffer.windowCount - 1);
            bound.pool.releaseNow(bound);
            buffer.windowCount--;
        }
    }

    private void await(BoundWindow bound) {
        if (deadline.isRunning()) return;
        awaited = bound;
        completedBefore = bound.pool.dataPair.completed;
        deadline.start(TIMEOUT_NANOS);
    }

    /** Another window may have got stuck meanwhile, which the channel's next turn finds. */
    private void onDeadline() {
        WindowPool pool = Objects.requireNonNull(awaited).pool;
        if (!pool.isClosed && pool.dataPair.completed == completedBefore)
            pool.dataPair.rail.handshake.onBroken("its send queue did not drain");
        channel.markReady();
    }

    void stop() {
        deadline.stop();
    }
}

package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.DeviceQueues;
import io.verbena.provider.spi.WindowHandle;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The memory windows of one data queue pair. UC accepts a WRITE however late it comes, so no key is ever bound twice on a queue
 * pair. A window that has used all of its keys is retired but stays open, which keeps the device from giving its keys to a new
 * window. When too many have been retired, the rail gets new queue pairs, through which no old key works.
 */
final class WindowPool {
    /** With these a queue pair serves a quarter of a million messages. */
    private static final int MAX_RETIRED = 1024;

    /** A pool takes at most one part in this many of the device's windows. */
    private static final int DEVICE_PART = 16;

    private static final long RETRY_NANOS = SECONDS.toNanos(1);
    private static final Access[] RIGHTS = {Access.REMOTE_WRITE};

    final DataQueuePair dataPair;
    boolean isClosed;

    private final DeviceQueues queues;
    private final long maxWindows;
    private final List<BoundWindow> all = new ArrayList<>();
    private final Deque<BoundWindow> free = new ArrayDeque<>();

    /** The indexes in the keys of all windows so far. Those of closed windows may come back in new ones. */
    private final Set<Integer> indexes = new HashSet<>();

    private int retired;
    private long retryAt;

    WindowPool(DataQueuePair dataPair) {
        this.dataPair = dataPair;
        this.queues = dataPair.rail.device.queues;
        this.maxWindows = Math.min(
                MAX_RETIRED + dataPair.rail.channel.shared.options.queueDepth(),
                Math.max(1, queues.adapter.device.limit(Limit.MEMORY_WINDOWS) / DEVICE_PART));
        this.retryAt = queues.loop.now();
    }

    boolean isEmpty() {
        return all.isEmpty();
    }

    boolean hasFreeWindow() {
        return !free.isEmpty();
    }

    /** Returns whether the queue pair should be replaced, because retired windows have taken the place of too many others. */
    boolean isUsedUp() {
        return free.isEmpty() && all.size() >= maxWindows && 2L * retired >= maxWindows;
    }

    /** Posts a bind for the buffer. Returns null if there is no window or no room, and the buffer's chunks then come in fragments. */
    @Nullable
    BoundWindow tryBind(Transfer buffer, int pairIndex) {
        if (dataPair.pair.sendRoom() == 0 || (free.isEmpty() && !tryAddWindow())) return null;
        Region region = buffer.region(queues.adapter);
        BoundWindow bound = free.element();
        dataPair.pair.tryBind(
                dataPair.nextRequest(),
                bound.window,
                region,
                buffer.regionOffset(),
                buffer.size,
                SendFlags.SIGNALED,
                RIGHTS);
        free.remove();
        bound.request = dataPair.onSignaledPost();
        bound.binds++;
        bound.description = BoundWindow.describe(dataPair.rail, pairIndex, bound.window.key());
        dataPair.rail.windowsBound++;
        return bound;
    }

    private boolean tryAddWindow() {
        if (queues.loop.now() - retryAt < 0) return false;
        try {
            while (free.isEmpty() && all.size() < maxWindows) {
                queues.onControlCall();
                var added = new BoundWindow(this, queues.adapter.domain.newMemoryWindow());
                all.add(added);
                if (indexes.add(WindowHandle.indexOf(added.window.key()))) free.push(added);
                else retired++;
            }
        } catch (RdmaException _) {
            retryAt = queues.loop.now() + RETRY_NANOS;
        }
        return !free.isEmpty();
    }

    /** Takes the next step of revoking the key. Returns true once it is revoked, and the window is the pool's again. */
    boolean tryRelease(BoundWindow bound) {
        if (isClosed) return true;
        if (bound.window.isBound()) {
            if (dataPair.pair.tryInvalidate(dataPair.nextRequest(), bound.window, SendFlags.SIGNALED))
                bound.request = dataPair.onSignaledPost();
            return false;
        }
        if (!bound.isSettled()) return false;
        if (bound.binds < MemoryWindow.KEYS - 1) free.push(bound);
        else retired++;
        return true;
    }

    /** Revokes the key within the call. A request that is still queued could not be taken back, so that stops the queue pair. */
    void releaseNow(BoundWindow bound) {
        if (isClosed) return;
        if (!bound.isSettled()) {
            dataPair.rail.handshake.onBroken("a buffer was taken back while its window was being changed");
        } else if (bound.window.isBound()) {
            queues.onControlCall();
            bound.window.close();
            retired++;
        } else {
            var _ = tryRelease(bound);
        }
    }

    /**
     * Call this once the queue pair has stopped, which has ended all access. The windows close in later polls. */
    void close() {
        for (BoundWindow each : all) queues.runAfterDrain(each.window::close);
        isClosed = true;
    }
}

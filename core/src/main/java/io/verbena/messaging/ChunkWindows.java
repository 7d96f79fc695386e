package io.verbena.messaging;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.DeviceQueues;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.verbs.MemoryWindow;
import java.util.ArrayDeque;

/**
 * The memory windows through which a peer reads one flow's chunks on a NIC, where a region for each chunk would take calls into
 * the kernel. The peer invalidates each window before it acknowledges the chunk, so the key is dead when the send has its result.
 */
final class ChunkWindows {
    /** A receiver reads no further ahead, and a failed connection closes no more windows in one poll. */
    private static final int MAX_WINDOWS = 8;

    /** A bind and the frame that carries its key. */
    private static final int REQUESTS_PER_CHUNK = 2;

    private final VerbsFrameChannel channel;
    private final DeviceQueues queues;
    private final Runnable retry;
    private final ArrayDeque<MemoryWindow> free = new ArrayDeque<>(1);
    private int open;
    private int maxOpen = MAX_WINDOWS;

    /** @param retry runs when a step has to wait for the next poll */
    ChunkWindows(VerbsFrameChannel channel, Runnable retry) {
        this.channel = channel;
        this.queues = channel.queues;
        this.retry = retry;
    }

    /**
     * The limits give a channel's send queue room for a chunk beside its unsignalled requests. */
    static boolean areUsableOn(Adapter adapter) {
        return QueuePairs.usesWindows(adapter)
                && adapter.device.limit(Limit.COMPLETION_QUEUE_CAPACITY) >= 8 * REQUESTS_PER_CHUNK
                && adapter.device.limit(Limit.QUEUE_DEPTH) >= 2 * REQUESTS_PER_CHUNK;
    }

    /** Returns whether the device has given this flow no window at all. */
    boolean isExhausted() {
        return maxOpen == 0;
    }

    /** Returns whether {@link #bind} may follow. Otherwise an acknowledgement, a completion or the next poll brings a change. */
    boolean tryPrepare() {
        if (free.isEmpty() && open < maxOpen) {
            if (!queues.isControlCallDeferred()) addWindow();
            if (free.isEmpty()) retry.run();
        }
        return !free.isEmpty() && channel.sendRoom() >= REQUESTS_PER_CHUNK;
    }

    private void addWindow() {
        queues.onControlCall();
        try {
            free.add(queues.adapter.domain.newMemoryWindow());
            open++;
        } catch (RdmaException _) {
            maxOpen = open;
        }
    }

    /** Returns false if registering the block has to wait. Throws {@link RdmaException} if the NIC cannot. */
    boolean tryRegister(Block block) {
        if (queues.tryRegister(block)) return true;
        retry.run();
        return false;
    }

    MemoryWindow bind(Block block, long offset, int bytes) {
        channel.bindForReading(FrameWriter.NO_TOKEN, free.element(), block, offset, bytes);
        return free.remove();
    }

    /** When this returns, the window's key is dead. Only a peer that breaks the protocol makes that take a kernel call. */
    void release(MemoryWindow window) {
        if (window.isBound()) {
            queues.onControlCall();
            window.close();
            open--;
        } else {
            free.add(window);
        }
    }

    /** Call this once the channel has closed, and every window has been released. */
    void close() {
        while (!free.isEmpty()) queues.runAfterDrain(free.remove()::close);
    }
}

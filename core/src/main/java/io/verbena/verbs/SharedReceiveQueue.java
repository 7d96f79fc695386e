package io.verbena.verbs;

import io.verbena.provider.spi.SharedReceiveQueueHandle;

/**
 * A receive queue that many queue pairs share ({@code ibv_srq}), so that receive memory does not grow with the number
 * of connections. A receive completes on the receive completion queue of the queue pair that consumed it, even if that
 * queue pair has since been closed. Only one thread at a time may use a shared receive queue.
 */
public final class SharedReceiveQueue implements AutoCloseable {
    final OpenResources.Entry entry;
    final SharedReceiveQueueHandle handle;

    private final ReceiveQueue receives;

    SharedReceiveQueue(ProtectionDomain domain, OpenResources.Entry entry, int depth, int pieces) {
        Device device = domain.device;
        this.entry = entry;
        this.handle = domain.handle.newSharedReceiveQueue(depth, pieces, this);
        this.receives = new ReceiveQueue(device, entry, handle, pieces, () -> device.tagTable.openUnordered(depth));
    }

    public int depth() {
        return receives.depth;
    }

    /** Returns how many pieces (separate buffers) one receive may have. */
    public int pieces() {
        return receives.maxPieces;
    }

    /** Posts a buffer for one incoming message. Returns false if the queue is full. */
    public boolean tryReceive(long id, Region region, long offset, long length) {
        return receives.tryReceive(id, region, offset, length);
    }

    public ReceiveBatch newReceiveBatch(int capacity) {
        return new ReceiveBatch(receives, capacity);
    }

    /** Requests one {@code SRQ_LIMIT_REACHED} event when a message leaves fewer than {@code limit} receives posted. */
    public void armLimit(int limit) {
        if (limit < 0 || limit > depth()) {
            throw new IllegalArgumentException(
                    "The limit must be from 0 to the depth of %d, not %d.".formatted(depth(), limit));
        }
        entry.whileOpen("arm a shared receive queue", () -> {
            handle.armLimit(limit);
            return limit;
        });
    }

    /** Returns the armed limit, or 0 if no limit is armed. */
    public int limit() {
        return entry.whileOpen("query a shared receive queue", handle::limit);
    }

    /** Throws {@link IllegalStateException}, and leaves this queue usable, if a queue pair still uses it. */
    @Override
    public void close() {
        entry.close(() -> {
            handle.close();
            receives.close();
        });
    }

    @Override
    public String toString() {
        return "shared receive queue of " + depth();
    }
}

package io.verbena.verbs;

import io.verbena.provider.spi.WindowHandle;
import org.jspecify.annotations.Nullable;

/**
 * Gives one peer access to a part of a {@link Region}, under a key that can be revoked without a system call (a memory
 * window of type 2, {@code ibv_mw}). {@link ConnectedQueuePair#tryBind} binds the window under a new key, which works only
 * through that queue pair. Either end can then invalidate the key, and the window can be bound again.
 *
 * <p>A window belongs to the thread of the queue pair that binds it, but any thread may close it. Closing a region, and
 * closing or resetting a queue pair, closes the windows that are bound to it, and those whose invalidation has not been polled. If a bind or an invalidation fails, close the window.
 */
public final class MemoryWindow implements AutoCloseable {
    /**
     * How many keys a window has. After that many binds its keys come round again. That is harmless on RC. On UC a WRITE
     * that the network has delayed for so long would land.
     */
    public static final int KEYS = 1 << WindowHandle.VARIANT_BITS;

    final OpenResources.Entry entry;

    // Only WindowTable changes these, under its monitor. The region and the pair stay until an invalidation has
    // completed.
    int key;
    long address;
    long size;

    @Nullable
    Region region;

    @Nullable
    QueuePair pair;

    volatile boolean isBound;

    private final ProtectionDomain domain;
    private final WindowHandle handle;

    MemoryWindow(ProtectionDomain domain, OpenResources.Entry entry) {
        this.domain = domain;
        this.entry = entry;
        this.handle = domain.handle.newWindow();
        this.key = handle.firstKey();
        domain.device.windows.add(this);
    }

    public ProtectionDomain domain() {
        return domain;
    }

    /** Returns whether a bind has been posted, and since then neither an invalidation posted nor the peer's polled. */
    public boolean isBound() {
        return isBound;
    }

    /** Returns the key of the latest bind. Unlike {@link #remote}, this allocates nothing. */
    public int key() {
        return key;
    }

    /** Returns the address and key for the peer. They work once the bind has completed. */
    public RemoteRegion remote() {
        entry.checkOpen();
        if (!isBound()) throw new IllegalStateException("This memory window is not bound. Call tryBind first.");
        return RemoteRegion.of(address, size, key);
    }

    int nextKey() {
        return (key & -KEYS) | ((key + 1) & (KEYS - 1));
    }

    /** Revokes the key at once. On a NIC this takes a system call. */
    @Override
    public void close() {
        entry.close(() -> {
            handle.close();
            domain.device.windows.remove(this);
        });
    }

    @Override
    public String toString() {
        return isBound() ? "memory window of " + size + " bytes" : "unbound memory window";
    }
}

package io.verbena.internal.pool;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.FieldHandles;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A reference-counted buffer of the pool. Releasing the last reference, on any thread, returns it to the pool. */
public final class Block {
    private static final VarHandle REFERENCES = FieldHandles.handle(MethodHandles.lookup(), "references", int.class);

    /** A read-only view of the {@link #segment}. */
    public final MemorySegment readOnly;

    final Slab slab;
    final int index;
    /** The index of the next block on the free stack. */
    int nextFree;

    private final long offset;
    private final MemorySegment segment;
    private final Consumer<Block> onReleased;

    @SuppressWarnings("unused") // Accessed through REFERENCES.
    private int references;

    private @Nullable ByteBuffer view;

    Block(Slab slab, long offset, long bytes, int index, Consumer<Block> onReleased) {
        this.slab = slab;
        this.offset = offset;
        this.index = index;
        this.segment = slab.segment.asSlice(offset, bytes);
        this.onReleased = onReleased;
        this.readOnly = segment.asReadOnly();
    }

    Block leased() {
        REFERENCES.setRelease(this, 1);
        return this;
    }

    /** Returns the whole block, which may be larger than the requested size. */
    public MemorySegment segment() {
        return segment;
    }

    /**
     * Returns the adapter's region that holds this block at {@link #offset}, registering the slab on first use.
     *
     * @throws RdmaException if the device cannot register the slab
     */
    public Region region(Adapter adapter) {
        return slab.on(adapter).region();
    }

    public boolean isRegisteredOn(Adapter adapter) {
        return slab.isOn(adapter);
    }

    /** Like {@link #region}, but returns false if it has only made room under the limit of locked memory for another call. */
    public boolean tryRegisterOn(Adapter adapter) {
        slab.attemptRegistration(adapter);
        return slab.isOn(adapter);
    }

    /** Returns a peer's read access to the {@link #region}. Needs {@link Adapter#sharesMemoryWithPeers}. */
    public RemoteRegion remote(Adapter adapter) {
        return slab.on(adapter).remote();
    }

    /** Returns a cached view of a block below 2 GiB. Only a sole holder may use it, with absolute gets and puts. */
    public ByteBuffer view() {
        if (view == null) view = segment.asByteBuffer();
        return view;
    }

    public long offset() {
        return offset;
    }

    /** Adds a reference. The caller must already hold one. */
    public Block retain() {
        int before;
        do {
            before = (int) REFERENCES.getVolatile(this);
            if (before == 0) throw new IllegalStateException("This lease has been closed.");
        } while (!REFERENCES.compareAndSet(this, before, before + 1));
        return this;
    }

    public void release() {
        if ((int) REFERENCES.getAndAdd(this, -1) == 1) onReleased.accept(this);
    }
}

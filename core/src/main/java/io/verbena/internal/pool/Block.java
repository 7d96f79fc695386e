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

/** One buffer of the pool. It goes back when the last of those who share it lets go, on any thread. */
public final class Block {
    private static final VarHandle REFERENCES = FieldHandles.handle(MethodHandles.lookup(), "references", int.class);

    /** The {@link #segment}, for those who may only look. */
    public final MemorySegment readOnly;

    final Slab slab;
    final int index;
    /** The index of the next free block. */
    int nextFree;

    private final long offset;
    private final MemorySegment segment;
    private final Consumer<Block> onReleased;

    @SuppressWarnings("unused") // Through SHARES.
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

    /** All of it, which may be more than was asked for. */
    public MemorySegment segment() {
        return segment;
    }

    /**
     * The region that holds this block at {@link #offset}.
     *
     * @throws RdmaException if the device cannot register it
     */
    public Region region(Adapter adapter) {
        return slab.on(adapter).region();
    }

    /** What lets a peer read that region, on an adapter that {@link Adapter#sharesMemoryWithPeers}. */
    public RemoteRegion remote(Adapter adapter) {
        return slab.on(adapter).remote();
    }

    /** The {@link #segment} of a block below 2 GiB, for absolute gets and puts by whoever holds it alone. */
    public ByteBuffer view() {
        if (view == null) view = segment.asByteBuffer();
        return view;
    }

    public long offset() {
        return offset;
    }

    /** Adds a share. The caller has one. */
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

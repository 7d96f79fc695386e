package io.verbena.internal.pool;

import io.verbena.base.RdmaException;
import io.verbena.verbs.AllocationOptions;
import io.verbena.verbs.Device;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * A capped pool of registered blocks in size classes. Leasing and releasing take no lock. Adding a slab takes a lock,
 * and at the cap first frees the slabs that have no leased block.
 */
public final class BlockPool {
    private static final long MIN_BLOCK_BYTES = 256;
    private static final int CLASSES_PER_DOUBLING = 4;
    private static final long MIN_SLAB_BYTES = 256 << 10;
    private static final long MAX_SLAB_BYTES = 4 << 20;
    private static final int MIN_SLABS = 16;

    /** A NIC pins a whole slab for the sake of one block, so at least this many slabs fit the limit of locked memory. */
    private static final int MIN_LOCKED_SLABS = 32;

    private final Adapter allocatingAdapter;
    private final AllocationOptions placement;
    private final long maxSlabBytes;
    private final long capacity;
    private final Runnable onFinished;
    private final SizeClass[] classes;
    private final AtomicLong leased = new AtomicLong();
    private final AtomicLong userBlocks = new AtomicLong();
    private final AtomicLong shortages = new AtomicLong();
    private final AtomicLong mapped = new AtomicLong();
    private final AtomicLong reserved = new AtomicLong();
    private volatile boolean isClosed;

    public BlockPool(Adapters adapters, long capacity, Runnable onFinished) {
        this.allocatingAdapter = adapters.home();
        List<Device> nics = adapters.devices().stream()
                .filter(adapter -> adapter.kind == Adapter.Kind.NIC)
                .map(adapter -> adapter.device)
                .toList();
        AllocationOptions.Builder placing = AllocationOptions.builder();
        if (!nics.isEmpty() && !allocatingAdapter.sharesMemoryWithPeers())
            nics.getFirst().numaNode().ifPresent(placing::numaNode);
        this.placement = placing.build();
        this.maxSlabBytes = Math.clamp(adapters.lockedBytes() / MIN_LOCKED_SLABS, MIN_SLAB_BYTES, MAX_SLAB_BYTES);
        this.capacity = capacity;
        this.onFinished = onFinished;
        this.classes = new SizeClass[classOf(capacity) + 1];
        for (long bytes = MIN_BLOCK_BYTES; classOf(bytes) < classes.length; bytes = roundedUp(bytes + 1)) {
            classes[classOf(bytes)] = new SizeClass(Math.min(bytes, capacity));
        }
    }

    /** Returns log2 of the distance between size classes around this size. */
    private static int stepBits(long bytes) {
        return Long.SIZE - 3 - Long.numberOfLeadingZeros(bytes - 1);
    }

    private static long roundedUp(long bytes) {
        return (((bytes - 1) >> stepBits(bytes)) + 1) << stepBits(bytes);
    }

    private static int classOf(long bytes) {
        if (bytes <= MIN_BLOCK_BYTES) return 0;
        int doublings = stepBits(bytes) - stepBits(MIN_BLOCK_BYTES + 1);
        return doublings * CLASSES_PER_DOUBLING + (int) ((bytes - 1) >> stepBits(bytes)) - (CLASSES_PER_DOUBLING - 1);
    }

    public long capacity() {
        return capacity;
    }

    public long leasedBytes() {
        return leased.get();
    }

    /** Returns the size of all slabs, whether or not their blocks are leased. */
    public long mappedBytes() {
        return mapped.get();
    }

    /**
     * Accounts for blocks that a connection holds until it closes, so that nobody waits for those blocks. Returns false
     * if reservations would exceed three quarters of the pool. The caller must still lease the blocks.
     */
    public boolean tryReserve(long bytes) {
        long limit = capacity / 4 * 3;
        return reserved.getAndUpdate(before -> before + bytes > limit ? before : before + bytes) + bytes <= limit;
    }

    public void unreserve(long bytes) {
        reserved.addAndGet(-bytes);
    }

    public long unreservedBytes() {
        return capacity - reserved.get();
    }

    /**
     * Returns whether the cap has room for the block. Leasing can still fail if small blocks keep many slabs in use.
     */
    public boolean hasRoomFor(long bytes) {
        return bytes <= capacity && classes[classOf(bytes)].blockBytes <= capacity - leased.get();
    }

    /** Returns whether the block fits beside the reservations, so that waiting for it can succeed. */
    public boolean canEverLease(long bytes) {
        return bytes <= capacity && classes[classOf(bytes)].blockBytes <= unreservedBytes();
    }

    /** Returns how many attempts to lease found no room. */
    public long shortages() {
        return shortages.get();
    }

    /**
     * Leases a block of at least this size, or returns null if the cap leaves no room.
     *
     * @throws RdmaException if the system cannot provide the memory
     */
    public @Nullable Block tryLease(long bytes) {
        if (bytes > capacity) return shortage();
        SizeClass sizeClass = classes[classOf(bytes)];
        long before;
        do {
            before = leased.get();
            if (before + sizeClass.blockBytes > capacity) return shortage();
        } while (!leased.compareAndSet(before, before + sizeClass.blockBytes));
        Block block = null;
        try {
            checkOpen();
            block = sizeClass.pop();
            if (block == null) block = grow(sizeClass);
            return block == null ? shortage() : block.leased();
        } finally {
            if (block == null) deduct(leased, sizeClass.blockBytes);
        }
    }

    private @Nullable Block shortage() {
        shortages.incrementAndGet();
        return null;
    }

    private synchronized @Nullable Block grow(SizeClass sizeClass) {
        Block released = sizeClass.pop();
        if (released != null) return released;
        long blockBytes = sizeClass.blockBytes;
        for (int i = classes.length - 1; i >= 0 && mapped.get() + blockBytes > capacity; i--) {
            mapped.addAndGet(-classes[i].freeIdleSlabs(Long.MAX_VALUE));
        }
        long room = capacity - mapped.get();
        if (room < blockBytes) return sizeClass.pop();
        // Slabs start small, so that a little-used size class pins little memory.
        long wanted = Math.clamp(sizeClass.blocks() * blockBytes, MIN_SLAB_BYTES, maxSlabBytes);
        int count = (int) Math.max(1, Math.min(wanted, Math.min(room, capacity / MIN_SLABS)) / blockBytes);
        var slab = new Slab(
                allocatingAdapter,
                allocatingAdapter.domain.allocate(
                        count * blockBytes, placement, Slab.accessOn(allocatingAdapter, true)));
        mapped.addAndGet(count * blockBytes);
        return sizeClass.add(slab, count, block -> {
            sizeClass.push(block);
            deduct(leased, blockBytes);
        });
    }

    /** Frees one slab that has no leased block, so that the NICs unpin it. Returns false if there is none. */
    public synchronized boolean freeIdleSlab() {
        long freed = 0;
        for (int i = classes.length - 1; i >= 0 && freed == 0; i--) freed = classes[i].freeIdleSlabs(1);
        mapped.addAndGet(-freed);
        return freed > 0;
    }

    /** Registers the user's own memory as a block, which does not count towards the cap. */
    public Block register(MemorySegment segment) {
        userBlocks.incrementAndGet();
        try {
            checkOpen();
            Region region =
                    allocatingAdapter.domain.register(segment, Slab.accessOn(allocatingAdapter, !segment.isReadOnly()));
            return new Block(new Slab(allocatingAdapter, region), 0, segment.byteSize(), 0, _ -> {
                        region.close();
                        deduct(userBlocks, 1);
                    })
                    .leased();
        } catch (RuntimeException failure) {
            deduct(userBlocks, 1);
            throw failure;
        }
    }

    private void deduct(AtomicLong count, long amount) {
        if (count.addAndGet(-amount) == 0 && isClosed) onFinished.run();
    }

    private void checkOpen() {
        if (isClosed) throw new IllegalStateException("This context is closed.");
    }

    public void close() {
        isClosed = true;
    }

    /** Returns whether the pool is closed and every block has been released. */
    public boolean isFinished() {
        return isClosed && leased.get() == 0 && userBlocks.get() == 0;
    }
}

package io.verbena.internal.pool;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The blocks of one size. Free blocks are on a lock-free stack, so the block most likely in cache is used next. */
final class SizeClass {
    private static final int NONE = -1;

    final long blockBytes;

    /** The top block's index in the low half. The high half counts changes, which prevents the ABA problem. */
    private final AtomicLong top = new AtomicLong(Integer.toUnsignedLong(NONE));
    /** The blocks by index. Changed only under the pool's lock. */
    private volatile @Nullable Block[] table = {};

    private int blocks;

    SizeClass(long blockBytes) {
        this.blockBytes = blockBytes;
    }

    int blocks() {
        return blocks;
    }

    @Nullable
    Block pop() {
        while (true) {
            long seen = top.get();
            if ((int) seen == NONE) return null;
            Block block = table[(int) seen];
            if (block != null && top.compareAndSet(seen, successor(seen, block.nextFree))) return block;
        }
    }

    void push(Block block) {
        long seen;
        do {
            seen = top.get();
            block.nextFree = (int) seen;
        } while (!top.compareAndSet(seen, successor(seen, block.index)));
    }

    private static long successor(long seen, int index) {
        return ((seen >>> 32) + 1) << 32 | Integer.toUnsignedLong(index);
    }

    /** Divides a slab into blocks. Returns the first block, and pushes the others on the free stack. */
    Block add(Slab slab, int count, Consumer<Block> onReleased) {
        @Nullable Block[] grown = Arrays.copyOf(table, Math.max(table.length, blocks + count));
        List<Block> added = new ArrayList<>();
        for (int index = 0; added.size() < count; index++) {
            if (grown[index] != null) continue;
            added.add(new Block(slab, added.size() * blockBytes, blockBytes, index, onReleased));
            grown[index] = added.getLast();
        }
        blocks += count;
        table = grown;
        added.subList(1, count).reversed().forEach(this::push);
        return added.getFirst();
    }

    /** Frees slabs that have no leased block until it has freed the wanted bytes, and returns their total size. */
    long freeIdleSlabs(long wantedBytes) {
        Map<Slab, List<Block>> free = new LinkedHashMap<>();
        for (int left = blocks; left > 0; left--) {
            Block block = pop();
            if (block == null) break;
            free.computeIfAbsent(block.slab, _ -> new ArrayList<>()).add(block);
        }
        int before = blocks;
        @Nullable Block[] remaining = table.clone();
        free.forEach((slab, ofSlab) -> {
            if (ofSlab.size() * blockBytes == slab.segment.byteSize() && (before - blocks) * blockBytes < wantedBytes) {
                slab.free();
                for (Block block : ofSlab) remaining[block.index] = null;
                blocks -= ofSlab.size();
            } else {
                ofSlab.forEach(this::push);
            }
        });
        table = remaining;
        return (before - blocks) * blockBytes;
    }
}

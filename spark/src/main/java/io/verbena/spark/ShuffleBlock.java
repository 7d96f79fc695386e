package io.verbena.spark;

import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockId;

/** One map task's output for a range of partitions. The range excludes {@code endPartition}. */
record ShuffleBlock(int shuffle, long map, int startPartition, int endPartition) {
    static ShuffleBlock named(String name) {
        return switch (BlockId.apply(name)) {
            case ShuffleBlockId one ->
                new ShuffleBlock(one.shuffleId(), one.mapId(), one.reduceId(), one.reduceId() + 1);
            case ShuffleBlockBatchId range ->
                new ShuffleBlock(range.shuffleId(), range.mapId(), range.startReduceId(), range.endReduceId());
            default -> throw new IllegalArgumentException(name + " is not a block of a map task's output.");
        };
    }

    BlockId id() {
        return new ShuffleBlockBatchId(shuffle, map, startPartition, endPartition);
    }
}

package io.verbena.spark;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.shuffle.ExternalShuffleBlockResolver;
import org.apache.spark.network.shuffle.protocol.ExecutorShuffleInfo;
import org.apache.spark.storage.BlockId;

/** The files of shuffle 0 at one executor, in Spark's format and found by Spark's resolver. */
final class MapOutputs {
    static final String APPLICATION = "application";
    static final String EXECUTOR = "owner";

    private final Path folder;
    private final ExternalShuffleBlockResolver resolver;

    MapOutputs(Path root, ShuffleService service) throws IOException {
        folder = Files.createDirectories(root.resolve("00"));
        resolver = service.handler.getBlockResolver();
        resolver.registerExecutor(
                APPLICATION, EXECUTOR, new ExecutorShuffleInfo(new String[] {root.toString()}, 1, "sort"));
    }

    /** Writes one map task's partitions of random bytes, and returns their blocks' names. */
    String[] write(int map, int... sizes) throws IOException {
        var data = new byte[Arrays.stream(sizes).sum()];
        new Random(map).nextBytes(data);
        ByteBuffer index = ByteBuffer.allocate(Long.BYTES * (sizes.length + 1)).putLong(0);
        var names = new String[sizes.length];
        for (int partition = 0; partition < sizes.length; partition++) {
            index.putLong(index.getLong(Long.BYTES * partition) + sizes[partition]);
            names[partition] = "shuffle_0_%d_%d".formatted(map, partition);
        }
        Files.write(dataFile(map), data);
        Files.write(folder.resolve("shuffle_0_%d_0.index".formatted(map)), index.array());
        return names;
    }

    Path dataFile(int map) {
        return folder.resolve("shuffle_0_%d_0.data".formatted(map));
    }

    ManagedBuffer find(BlockId id) {
        ShuffleBlock block = ShuffleBlock.named(id.name());
        return resolver.getContinuousBlocksData(
                APPLICATION, EXECUTOR, block.shuffle(), block.map(), block.startPartition(), block.endPartition());
    }

    byte[] read(String name) throws IOException {
        try (var bytes = find(BlockId.apply(name)).createInputStream()) {
            return bytes.readAllBytes();
        }
    }
}

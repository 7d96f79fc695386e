package io.verbena.etcd;

import io.etcd.jetcd.ByteSequence;
import io.etcd.jetcd.KeyValue;
import io.etcd.jetcd.options.GetOption;
import io.verbena.base.RdmaException;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/**
 * Suggests ids of a range to try. A few random guesses nearly always find a free one, whatever the number of nodes. Only
 * after those does it list the claims, which also tells when every id is held. Not thread-safe.
 */
final class FreeIdFinder {
    private static final int GUESSES = 4;

    private final EtcdClient etcd;
    private final int first;
    private final int count;
    private int attempts;

    FreeIdFinder(EtcdClient etcd, int first, int count) {
        if (count < 1 || first < 0 || first > Integer.MAX_VALUE - count)
            throw new IllegalArgumentException("There are no %d ids from %d on.".formatted(count, first));
        this.etcd = etcd;
        this.first = first;
        this.count = count;
    }

    int guess() {
        return first + ThreadLocalRandom.current().nextInt(count);
    }

    /** Throws {@link RdmaException} of kind {@code EXHAUSTED} if every id is held. */
    int next() throws EtcdClient.CallFailure, InterruptedException {
        if (++attempts < GUESSES) return guess();
        GetOption allKeys =
                GetOption.builder().isPrefix(true).withKeysOnly(true).build();
        Set<ByteSequence> keys = new HashSet<>();
        for (KeyValue entry : EtcdClient.await(() -> etcd.client.getKVClient().get(etcd.key(""), allKeys))
                .getKvs()) keys.add(entry.getKey());
        int[] free = IntStream.range(first, first + count)
                .filter(id -> !keys.contains(etcd.claimKey(id)))
                .toArray();
        if (free.length > 0) return free[ThreadLocalRandom.current().nextInt(free.length)];
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "All %d ids from %d on are held by living nodes.".formatted(count, first));
    }
}

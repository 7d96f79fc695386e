package io.verbena.provider.soft;

import java.nio.ByteBuffer;
import java.util.random.RandomGenerator;

/** Generates random memory keys in batches, because each call to a secure generator is expensive. Thread-safe. */
final class KeyGenerator {
    private static final int BATCH_BYTES = 256;

    private final RandomGenerator random;
    private final ByteBuffer batch = ByteBuffer.allocate(BATCH_BYTES).position(BATCH_BYTES);

    KeyGenerator(RandomGenerator random) {
        this.random = random;
    }

    synchronized int next() {
        if (!batch.hasRemaining()) random.nextBytes(batch.clear().array());
        return batch.getInt();
    }
}

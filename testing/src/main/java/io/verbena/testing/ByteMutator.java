package io.verbena.testing;

import java.util.Arrays;
import java.util.Random;

/** Corrupts valid input for a decoder's fuzz test. Random bytes would seldom get past the decoder's first check. */
public final class ByteMutator {
    private static final byte[] EXTREMES = {0, 1, Byte.MAX_VALUE, Byte.MIN_VALUE, -1};

    private ByteMutator() {}

    /** Returns a copy with a few bytes changed, and sometimes another length. The seed determines the result. */
    public static byte[] mutate(byte[] valid, long seed) {
        var random = new Random(Long.rotateLeft(seed * 0x9E37_79B9_7F4A_7C15L, 29));
        byte[] mutated =
                Arrays.copyOf(valid, random.nextInt(4) > 0 ? valid.length : random.nextInt(1, valid.length + 16));
        for (int changes = random.nextInt(1, 5); changes > 0; changes--) {
            mutated[random.nextInt(mutated.length)] =
                    random.nextBoolean() ? (byte) random.nextInt() : EXTREMES[random.nextInt(EXTREMES.length)];
        }
        return mutated;
    }
}

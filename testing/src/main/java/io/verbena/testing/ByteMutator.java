package io.verbena.testing;

import java.util.Arrays;
import java.util.Random;

/** Input for a decoder's fuzz test. Noise alone would seldom get past the first check. */
public final class ByteMutator {
    private static final byte[] EXTREMES = {0, 1, Byte.MAX_VALUE, Byte.MIN_VALUE, -1};

    private ByteMutator() {}

    /** A copy that may be cut short or lengthened, with a few bytes changed. The same for the same seed. */
    public static byte[] mutate(byte[] sound, long seed) {
        var random = new Random(Long.rotateLeft(seed * 0x9E37_79B9_7F4A_7C15L, 29));
        byte[] damaged =
                Arrays.copyOf(sound, random.nextInt(4) > 0 ? sound.length : random.nextInt(1, sound.length + 16));
        for (int changes = random.nextInt(1, 5); changes > 0; changes--) {
            damaged[random.nextInt(damaged.length)] =
                    random.nextBoolean() ? (byte) random.nextInt() : EXTREMES[random.nextInt(EXTREMES.length)];
        }
        return damaged;
    }
}

package io.verbena.internal.util;

/** Powers of two, for rings that find a slot with a mask. */
public final class PowersOfTwo {
    private PowersOfTwo() {}

    /** Returns the smallest power of two that is at least {@code count}. */
    public static int atLeast(int count) {
        return Integer.highestOneBit(Math.max(1, 2 * count - 1));
    }
}

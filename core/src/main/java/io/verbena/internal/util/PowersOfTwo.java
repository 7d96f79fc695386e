package io.verbena.internal.util;

/** Powers of two, for rings that find a slot with a mask. */
public final class PowersOfTwo {
    private PowersOfTwo() {}

    /** The smallest that is no less than {@code count}. */
    public static int atLeast(int count) {
        return Integer.highestOneBit(Math.max(1, 2 * count - 1));
    }
}

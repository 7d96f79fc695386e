package io.verbena.spi;

/** Powers of two, for rings that find a slot with a mask. */
public final class Powers {
    private Powers() {}

    /** The smallest that is no less than {@code count}. */
    public static int atLeast(int count) {
        return Integer.highestOneBit(Math.max(1, 2 * count - 1));
    }
}

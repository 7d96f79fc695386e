package io.verbena.provider.roce;

import java.util.Arrays;

/**
 * Moves a CRC-32 register along a message. A CRC is linear, so a value that is added to the register at one position
 * has the same effect as the shifted value at another.
 */
final class CrcShift {
    private static final int POLYNOMIAL = 0xEDB8_8320;

    /** The polynomial 1, in the CRC's bit order. */
    static final int ONE = 1 << 31;

    private final int[] products = new int[Integer.BYTES * 256];

    /** A negative distance moves towards the start of the message. */
    CrcShift(int bytes) {
        int factor = shift(ONE, bytes);
        Arrays.setAll(products, index -> multiply((index % 256) << (Byte.SIZE * (index / 256)), factor));
    }

    int apply(int value) {
        return products[value & 0xFF]
                ^ products[256 + (value >>> 8 & 0xFF)]
                ^ products[512 + (value >>> 16 & 0xFF)]
                ^ products[768 + (value >>> 24)];
    }

    /** Shifts bit by bit. Shifting {@link #ONE} gives the factor by which {@link #multiply} shifts any value. */
    static int shift(int value, int bytes) {
        int shifted = value;
        for (int bit = 0; bit < Byte.SIZE * Math.abs(bytes); bit++)
            shifted = bytes > 0 ? multiplyByX(shifted) : divideByX(shifted);
        return shifted;
    }

    static int multiply(int left, int right) {
        int product = 0;
        int term = right;
        for (int bits = left; bits != 0; bits <<= 1) {
            product ^= term & (bits >> 31);
            term = multiplyByX(term);
        }
        return product;
    }

    private static int multiplyByX(int value) {
        return (value >>> 1) ^ (POLYNOMIAL & -(value & 1));
    }

    private static int divideByX(int value) {
        return value < 0 ? (value ^ POLYNOMIAL) << 1 | 1 : value << 1;
    }
}

package io.verbena.base;

/** The one wording for a number outside its range. */
final class RangeChecks {
    static final int MAX_24_BITS = 0xFF_FFFF;

    private RangeChecks() {}

    static int check(String name, int value, int min, int max) {
        if (value >= min && value <= max) return value;
        throw new IllegalArgumentException("%s must be from %d to %d, not %d.".formatted(name, min, max, value));
    }
}

package io.verbena.internal.util;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;

/** Checks that an option's value is within its range. */
public final class OptionChecks {
    private OptionChecks() {}

    public static <T extends Comparable<T>> T check(String name, T value, T min, T max) {
        if (value.compareTo(min) >= 0 && value.compareTo(max) <= 0) return value;
        throw new IllegalArgumentException(
                "%s must be from %s to %s, not %s.".formatted(name, show(min), show(max), show(value)));
    }

    private static String show(Object value) {
        return value instanceof Duration time ? time(time) : value.toString();
    }

    /** Formats a duration for a message, such as {@code 250 ms} or {@code 10 s}. */
    public static String time(Duration time) {
        long millis = MILLISECONDS.convert(time);
        return millis % 1000 == 0 ? millis / 1000 + " s" : millis + " ms";
    }
}

package io.verbena.internal.util;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Parses and formats sizes such as {@code 4096}, {@code 64KiB} and {@code 1 MB}. Every unit is a power of two. */
public final class ByteSizes {
    private static final String UNITS = "KMGT";
    private static final Pattern SIZE = Pattern.compile("(\\d+(?:\\.\\d+)?)\\s*(?:([KMGT])I?)?B?");

    private ByteSizes() {}

    /** Throws {@link IllegalArgumentException} for anything but a whole number of bytes. */
    public static long parse(String text) {
        Matcher size = SIZE.matcher(text.strip().toUpperCase(Locale.ROOT));
        if (!size.matches()) throw notASize(text);
        int shift = size.group(2) == null ? 0 : 10 * (1 + UNITS.indexOf(size.group(2)));
        try {
            return new BigDecimal(size.group(1))
                    .multiply(BigDecimal.valueOf(1L << shift))
                    .longValueExact();
        } catch (ArithmeticException _) {
            throw notASize(text);
        }
    }

    private static IllegalArgumentException notASize(String text) {
        return new IllegalArgumentException("'" + text + "' is not a whole number of bytes, such as 4096, 64KiB or 1M");
    }

    /** Formats the size in the largest unit that gives a whole number. */
    public static String format(long bytes) {
        int unit = bytes == 0 ? 0 : Math.min(Long.numberOfTrailingZeros(bytes) / 10, UNITS.length());
        return unit == 0 ? bytes + " B" : (bytes >> (10 * unit)) + " " + UNITS.charAt(unit - 1) + "iB";
    }
}

package io.verbena.cli.inspect;

import java.util.Locale;

/** The result of one check by {@code doctor}. Unless the check passed, the text includes the remedy. */
record CheckResult(Severity severity, String subject, String text) {
    enum Severity {
        OK,
        /** Something is unavailable or slower than it could be, but the devices that exist work. */
        NOTE,
        FAIL
    }

    @Override
    public String toString() {
        return "%-4s  %s: %s"
                .formatted(
                        severity == Severity.FAIL ? "FAIL" : severity.name().toLowerCase(Locale.ROOT), subject, text);
    }
}

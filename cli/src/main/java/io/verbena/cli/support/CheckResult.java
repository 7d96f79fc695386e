package io.verbena.cli.support;

import java.util.Locale;

/** The result of one check by {@code doctor}. Unless the check passed, the text includes the remedy. */
public record CheckResult(Severity severity, String subject, String text) {
    public enum Severity {
        OK,
        /** Something is unavailable or slower than it could be, but the devices that exist work. */
        NOTE,
        /** The device lacks what the check needs, so the check has not run. */
        LACK,
        FAIL
    }

    @Override
    public String toString() {
        return "%-4s  %s: %s"
                .formatted(
                        severity == Severity.FAIL ? "FAIL" : severity.name().toLowerCase(Locale.ROOT), subject, text);
    }
}

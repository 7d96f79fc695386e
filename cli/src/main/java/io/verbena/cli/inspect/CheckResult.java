package io.verbena.cli.inspect;

import java.util.Locale;

/** One result of the doctor's. Unless it is fine, the text has the command that mends it. */
record CheckResult(Severity severity, String subject, String text) {
    enum Severity {
        OK,
        /** Something is unavailable or slower than it could be, but what is here works. */
        NOTE,
        FAIL
    }

    @Override
    public String toString() {
        return "%-4s  %s: %s"
                .formatted(severity == Severity.FAIL ? "FAIL" : severity.name().toLowerCase(Locale.ROOT), subject, text);
    }
}

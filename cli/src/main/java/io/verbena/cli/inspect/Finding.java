package io.verbena.cli.inspect;

import java.util.Locale;

/** One result of the doctor's. Unless it is fine, the text has the command that mends it. */
record Finding(Grade grade, String subject, String text) {
    enum Grade {
        OK,
        /** Something is unavailable or slower than it could be, but what is here works. */
        NOTE,
        FAIL
    }

    @Override
    public String toString() {
        return "%-4s  %s: %s"
                .formatted(grade == Grade.FAIL ? "FAIL" : grade.name().toLowerCase(Locale.ROOT), subject, text);
    }
}

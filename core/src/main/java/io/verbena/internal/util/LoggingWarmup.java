package io.verbena.internal.util;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.time.ZoneId;

/**
 * The JDK's logging reads files when it is first used. If that is to warn that no descriptor is left, it throws an
 * {@link Error} instead, and logging and time zones stay broken for the life of the JVM.
 */
public final class LoggingWarmup {
    private LoggingWarmup() {}

    /** Has those files read now, unless it is too late already. */
    public static void prepare() {
        if (!canOpenAFile()) return;
        System.getLogger(LoggingWarmup.class.getName());
        var _ = ZoneId.systemDefault().getRules();
    }

    private static boolean canOpenAFile() {
        try (var _ = new FileInputStream(new File(System.getProperty("java.home"), "lib/tzdb.dat"))) {
            return true;
        } catch (IOException _) {
            return false;
        }
    }
}

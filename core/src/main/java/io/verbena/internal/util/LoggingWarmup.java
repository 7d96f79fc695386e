package io.verbena.internal.util;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.time.ZoneId;

/**
 * Initializes the JDK's logging early, because logging reads files on first use. If the first message came when no file
 * descriptor was left, logging would throw an {@link Error}, and logging and time zones would stay broken for the life
 * of the JVM.
 */
public final class LoggingWarmup {
    private LoggingWarmup() {}

    /** Makes the JDK read its logging and time zone files now, unless descriptors have already run out. */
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

package io.verbena.testing;

import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/** Holds every file descriptor that this process has left, until closed. Use it in a {@link #startChild} process. */
public final class DescriptorExhaustion implements AutoCloseable {
    private static final int MAX_FILES = 1000;
    private static final long SETTLE_MILLIS = 100;

    private final Deque<FileInputStream> files = new ArrayDeque<>();

    /** Another thread may give back a descriptor that it held for a moment, such as to load a class. */
    public DescriptorExhaustion() throws InterruptedException {
        while (takeAllFree()) Thread.sleep(SETTLE_MILLIS);
    }

    /** Returns whether any was free. */
    private boolean takeAllFree() {
        int before = files.size();
        try {
            while (files.size() < MAX_FILES) files.add(new FileInputStream("/dev/null"));
        } catch (FileNotFoundException _) {
            return files.size() > before;
        }
        throw new IllegalStateException(
                "There is no low limit. Start this process with DescriptorExhaustion.startChild.");
    }

    /** Starts a JVM with a low limit on file descriptors, and no lockable memory. */
    public static ChildProcess startChild(Class<?> main, String... arguments) {
        return ChildProcess.start(ChildProcess.under(
                List.of("bash", "-c", "ulimit -n 120 -l 0 && exec \"$@\"", "-"),
                ChildProcess.javaCommand(main, arguments)));
    }

    /** Loads every Verbena class in the same class folder as {@code type}, since loading takes a descriptor too. */
    public static void preloadClasses(Class<?> type) throws IOException, URISyntaxException {
        Path root =
                Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
        try (var all = Files.walk(root.resolve("io/verbena"))) {
            for (Path file :
                    all.filter(each -> each.toString().endsWith(".class")).toList())
                Class.forName(
                        type.getModule(),
                        root.relativize(file).toString().replace('/', '.').replace(".class", ""));
        }
    }

    public void releaseOne() throws IOException {
        files.remove().close();
    }

    @Override
    public void close() throws IOException {
        while (!files.isEmpty()) releaseOne();
    }
}

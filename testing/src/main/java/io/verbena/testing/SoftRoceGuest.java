package io.verbena.testing;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;

/** Commands for the Soft-RoCE guest of {@code rig/rxe-vm}. */
public final class SoftRoceGuest {
    /** The limit for a test that uses the guest. The suites take minutes there, and several times as long on a busy machine. */
    public static final int TEST_TIMEOUT_MINUTES = 45;

    /** It is shorter than the test's own limit, so that the failure shows the guest's output. */
    public static final Duration TIMEOUT = Duration.ofMinutes(TEST_TIMEOUT_MINUTES - 1);

    private static final Path ROOT = Path.of(System.getProperty("verbena.root"));

    private SoftRoceGuest() {}

    /** The rig gives up a minute before a test does, so that it can say so and clean up. */
    public static List<String> launcher() {
        long seconds = TIMEOUT.minusMinutes(1).toSeconds();
        return List.of(ROOT.resolve("rig/rxe-vm").toString(), "--timeout", Long.toString(seconds));
    }

    /** Runs in the checkout, which the guest can see even if it lies under {@code /tmp}. */
    public static Child start(List<String> command) {
        return Child.start(new ProcessBuilder(Child.under(launcher(), Child.under(List.of("--"), command)))
                .directory(ROOT.toFile()));
    }

    /** A command as words for a shell. */
    public static String quote(List<String> command) {
        return command.stream()
                .map(word -> "'" + word.replace("'", "'\\''") + "'")
                .collect(Collectors.joining(" "));
    }
}

package io.verbena.testing;

import static io.verbena.testing.SourceTree.ROOT;

import java.time.Duration;
import java.util.List;

/** Runs commands in the Soft-RoCE virtual machine of {@code rig/rxe-vm}. */
public final class SoftRoceGuest {
    /** The time limit for a test in the guest. The suites take minutes there, and far longer on a busy machine. */
    public static final int TEST_TIMEOUT_MINUTES = 45;

    /** How long to wait for the guest. This is less than the test's limit, so that a failure shows the output. */
    public static final Duration TIMEOUT = Duration.ofMinutes(TEST_TIMEOUT_MINUTES - 1);

    private SoftRoceGuest() {}

    /** Returns the command that boots the guest. It times out before the test does, so that it can clean up. */
    public static List<String> launcher() {
        long seconds = TIMEOUT.minusMinutes(1).toSeconds();
        return List.of(ROOT.resolve("rig/rxe-vm").toString(), "--timeout", Long.toString(seconds));
    }

    /** Runs the command in the guest, from the checkout, which the guest can see even under {@code /tmp}. */
    public static ChildProcess start(List<String> command) {
        return ChildProcess.start(
                new ProcessBuilder(ChildProcess.under(launcher(), ChildProcess.under(List.of("--"), command)))
                        .directory(ROOT.toFile()));
    }
}

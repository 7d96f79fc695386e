package io.verbena.cli.perf;

import io.verbena.internal.util.ThreadPinning;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * Pins the client and the server to different cores. Pin only after opening the device and starting the peer, because
 * new threads and processes inherit the pinning.
 */
final class CorePinning {
    /** Evaluated before any pinning, because a pinned thread sees only one processor. */
    static final boolean HAS_ONE_PROCESSOR = Runtime.getRuntime().availableProcessors() == 1;

    private CorePinning() {}

    static void pin(boolean isClient) {
        List<Integer> allowed = ThreadPinning.allowed();
        if (allowed.size() < 2) return;
        int first = allowed.getFirst();
        int second = allowed.stream()
                .filter(other -> !siblingsOf(other).equals(siblingsOf(first)))
                .findFirst()
                .orElse(allowed.get(1));
        ThreadPinning.pinCurrentThread(isClient ? first : second);
    }

    /** Returns a string that is equal for all hardware threads of one core. */
    private static String siblingsOf(int processor) {
        try {
            return Files.readString(
                    Path.of("/sys/devices/system/cpu/cpu" + processor + "/topology/thread_siblings_list"));
        } catch (IOException _) {
            return Integer.toString(processor);
        }
    }
}

package io.verbena.bench;

import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The other end's host. It is this one, unless {@code bench/two-hosts} has started this process, and has named another
 * network namespace in the environment.
 */
final class FarHost {
    static final String NEAR_ADDRESS = "10.9.0.1";
    static final String FAR_ADDRESS = "10.9.0.2";

    private static final @Nullable String NAMESPACE = System.getenv("FAR_HOST");

    private FarHost() {}

    static boolean isOtherHost() {
        return NAMESPACE != null;
    }

    static InetAddress nearAddress() {
        return isOtherHost() ? InetAddress.ofLiteral(NEAR_ADDRESS) : InetAddress.getLoopbackAddress();
    }

    static InetAddress farAddress() {
        return isOtherHost() ? InetAddress.ofLiteral(FAR_ADDRESS) : InetAddress.getLoopbackAddress();
    }

    /** Returns the command that runs this one on the far host. */
    static List<String> command(List<String> command) {
        return isOtherHost()
                ? Stream.concat(Stream.of("nsenter", "--net=" + NAMESPACE), command.stream())
                        .toList()
                : command;
    }

    /** Runs {@code open} on a thread of the far host. A socket stays on the host on which it was opened. */
    static <T> T open(Callable<T> open) {
        var task = new FutureTask<>(() -> {
            if (NAMESPACE != null) enter(NAMESPACE);
            return open.call();
        });
        Thread.ofPlatform().start(task);
        try {
            return task.get();
        } catch (InterruptedException | ExecutionException failure) {
            throw new IllegalStateException("Cannot open a socket on the far host.", failure);
        }
    }

    private static void enter(String namespace) {
        try (Arena arena = Arena.ofConfined()) {
            int descriptor = LibC.check("open", arena.allocateFrom(namespace).address(), 0, 0, 0, 0);
            LibC.check("setns", descriptor, 0, 0, 0, 0);
            LibC.check("close", descriptor, 0, 0, 0, 0);
        }
    }
}

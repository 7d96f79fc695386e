package io.verbena.provider.shm;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.conformance.Host;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Finds leaks by listing the mappings, memory files, sockets, epoll sets and Verbena threads of this process. */
public final class ProcessResources {
    private ProcessResources() {}

    public static List<String> now() {
        List<String> held = new ArrayList<>();
        try (Stream<String> mappings = Files.lines(Path.of("/proc/self/maps"));
                Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
            mappings.filter(line -> line.contains("memfd:verbena"))
                    .forEach(line -> held.add("mapping of " + line.substring(line.indexOf("memfd:"))));
            descriptors
                    .map(ProcessResources::target)
                    .filter(target -> target.matches(".*(memfd:|socket:|anon_inode:|infiniband).*"))
                    .forEach(held::add);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        Thread.getAllStackTraces().keySet().stream()
                .map(Thread::getName)
                .filter(name -> name.startsWith("verbena"))
                .forEach(held::add);
        return held.stream().sorted().toList();
    }

    private static String target(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (IOException _) {
            return "closed meanwhile";
        }
    }

    /** Returns "" for a file that has gone, as a thread's files under /proc do when the thread ends. */
    static String readOrEmpty(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException _) {
            return "";
        }
    }

    /** Asserts that nothing has leaked. It waits, because service threads release a peer's resources asynchronously. */
    public static void awaitReturnTo(List<String> before) {
        awaitReturnTo(before, _ -> true);
    }

    /** Checks only the resources that {@code isChecked} accepts. */
    public static void awaitReturnTo(List<String> before, Predicate<String> isChecked) {
        await(() -> addedSince(before).stream().noneMatch(isChecked));
        assertThat(addedSince(before)).as("what is left").noneMatch(isChecked);
    }

    /** Resources that have gone are ignored, because an earlier test's idle threads end by themselves. */
    private static List<String> addedSince(List<String> before) {
        List<String> extra = new ArrayList<>(now());
        before.forEach(extra::remove);
        return extra;
    }

    /** Returns when the condition holds or the time runs out. The caller makes the assertion. */
    public static void await(BooleanSupplier condition) {
        long deadline = System.nanoTime() + Host.PATIENCE.toNanos();
        while (!condition.getAsBoolean() && System.nanoTime() - deadline < 0) LockSupport.parkNanos(2_000_000);
    }
}

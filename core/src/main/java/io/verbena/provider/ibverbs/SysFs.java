package io.verbena.provider.ibverbs;

import io.verbena.base.Counters;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/** Reads from sysfs and procfs the facts about RDMA devices and this process that libibverbs does not report. */
final class SysFs {
    private static final Path DEVICES = Path.of("/sys/class/infiniband");
    private static final Path VERBS = Path.of("/sys/class/infiniband_verbs");

    private static final Path STATUS = Path.of("/proc/self/status");
    private static final long CAP_IPC_LOCK = 1 << 14;

    private SysFs() {}

    static boolean hasVerbsSupport() {
        return Files.exists(VERBS);
    }

    static List<String> devices() {
        return namesIn(DEVICES);
    }

    static OptionalInt numaNode(String device) {
        return read(DEVICES.resolve(device).resolve("device/numa_node")).stream()
                .mapToInt(Integer::parseInt)
                .filter(node -> node >= 0)
                .findFirst();
    }

    /** Reads an attribute of a GID table entry, such as {@code types} or {@code ndevs}. */
    static Optional<String> gidAttribute(String device, int port, String attribute, int index) {
        return read(DEVICES.resolve("%s/ports/%d/gid_attrs/%s/%d".formatted(device, port, attribute, index)));
    }

    /** Returns the kernel's counters, each summed over the ports. They count the traffic of all processes. */
    static Counters counters(String device) {
        Path ports = DEVICES.resolve(device).resolve("ports");
        Map<String, LongSupplier> readers = new HashMap<>();
        for (String port : namesIn(ports)) {
            for (String group : List.of("counters", "hw_counters")) {
                Path folder = ports.resolve(port).resolve(group);
                for (String name : namesIn(folder))
                    readers.merge(
                            name,
                            () -> firstNumberAfter(folder.resolve(name), "").orElse(0),
                            (one, other) -> () -> one.getAsLong() + other.getAsLong());
            }
        }
        readers.remove("lifespan"); // This file is a setting, not a counter.
        Counters.Builder counters = Counters.builder();
        readers.forEach((name, reader) ->
                counters.count(name, "The kernel's port counter " + name + ", for all processes", reader));
        return counters.build();
    }

    static Optional<String> whyNodeIsUnusable(String device) {
        Optional<Path> node = namesIn(VERBS).stream()
                .filter(name -> read(VERBS.resolve(name).resolve("ibdev")).equals(Optional.of(device)))
                .map(name -> Path.of("/dev/infiniband", name))
                .findFirst();
        if (node.isEmpty()) return Optional.of("It has no verbs interface: run `modprobe ib_uverbs`.");
        Path path = node.orElseThrow();
        if (!Files.exists(path)) {
            return Optional.of(
                    path
                            + " is missing. In a container, pass it in with `--device /dev/infiniband`; else run `udevadm trigger`.");
        }
        if (Files.isReadable(path) && Files.isWritable(path)) return Optional.empty();
        return Optional.of(
                "This user may not use " + path + ". Allow it with `chmod a+rw " + path + "`, or in a udev rule.");
    }

    /** Returns how many bytes this process may pin in all, or empty if there is no limit. */
    static OptionalLong lockedMemoryLimit() {
        // The capability lifts the limit only in the first user namespace, whose map covers every user id.
        boolean isExempt = read(Path.of("/proc/self/uid_map")).orElse("").endsWith(" 4294967295")
                && firstWordAfter(STATUS, "CapEff:")
                        .filter(mask -> (Long.parseUnsignedLong(mask, 16) & CAP_IPC_LOCK) != 0)
                        .isPresent();
        return isExempt ? OptionalLong.empty() : firstNumberAfter(Path.of("/proc/self/limits"), "Max locked memory");
    }

    /** Returns how many more bytes this process may pin, or empty if there is no limit. */
    static OptionalLong lockableBytes() {
        long pinned = 1024 * firstNumberAfter(STATUS, "VmPin:").orElse(0);
        return lockedMemoryLimit().stream()
                .map(bytes -> Math.max(0, bytes - pinned))
                .findFirst();
    }

    private static OptionalLong firstNumberAfter(Path file, String label) {
        return firstWordAfter(file, label).filter(word -> word.matches("\\d+")).stream()
                .mapToLong(Long::parseUnsignedLong)
                .findFirst();
    }

    private static Optional<String> firstWordAfter(Path file, String label) {
        return read(file)
                .orElse("")
                .lines()
                .filter(line -> line.startsWith(label))
                .map(line -> line.substring(label.length()).strip().split("\\s", 2)[0])
                .findFirst();
    }

    private static List<String> namesIn(Path folder) {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.map(entry -> entry.getFileName().toString()).sorted().toList();
        } catch (IOException _) {
            return List.of();
        }
    }

    private static Optional<String> read(Path file) {
        try {
            return Optional.of(Files.readString(file).strip());
        } catch (IOException _) {
            return Optional.empty();
        }
    }
}

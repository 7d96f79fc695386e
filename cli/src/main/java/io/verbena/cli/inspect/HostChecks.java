package io.verbena.cli.inspect;

import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Checks the JVM and host settings that commonly break or slow down RDMA programs. */
final class HostChecks {
    private static final long MIN_LOCKED_BYTES = 1L << 30;
    private static final long MIN_DESCRIPTORS = 8192;
    private static final long MIN_SOCKET_BYTES = 4 << 20;

    private HostChecks() {}

    static List<CheckResult> run() {
        List<CheckResult> results = new ArrayList<>(List.of(nativeAccess()));
        boolean hasNic = hasEntries(Path.of("/sys/class/infiniband"));
        Severity forNics = hasNic ? Severity.FAIL : Severity.NOTE;
        Device.problems().forEach(problem -> results.add(new CheckResult(forNics, "NICs", problem)));
        processLimit("Max locked memory")
                .filter(_ -> hasNic)
                .ifPresent(
                        bytes -> results.add(
                                atLeast(
                                        "locked memory",
                                        bytes,
                                        MIN_LOCKED_BYTES,
                                        "A NIC pins all that is registered. Run `ulimit -l unlimited`, or set LimitMEMLOCK=infinity in a systemd unit.")));
        processLimit("Max open files")
                .ifPresent(count -> results.add(atLeast(
                        "open files", count, MIN_DESCRIPTORS, "Each shm region takes one. Run `ulimit -n 65536`.")));
        for (String name : List.of("rmem_max", "wmem_max")) {
            firstWordAfter(Path.of("/proc/sys/net/core", name), "")
                    .ifPresent(bytes -> results.add(atLeast(
                            "net.core." + name,
                            bytes,
                            MIN_SOCKET_BYTES,
                            "Small socket buffers slow the udp device. Run `sysctl -w net.core.%s=%d`."
                                    .formatted(name, MIN_SOCKET_BYTES))));
        }
        return results;
    }

    /** Must run before any native call, because by default the first call enables native access, with a warning. */
    private static CheckResult nativeAccess() {
        String subject = "JDK " + Runtime.version();
        return Device.class.getModule().isNativeAccessEnabled()
                ? new CheckResult(
                        Severity.OK,
                        subject,
                        "native access is on. Your own programs need --enable-native-access=ALL-UNNAMED too.")
                : new CheckResult(
                        Severity.NOTE,
                        subject,
                        "native access is not enabled. Start with `java --enable-native-access=ALL-UNNAMED`.");
    }

    private static CheckResult atLeast(String subject, long value, long minimum, String advice) {
        String shown = value == Long.MAX_VALUE ? "unlimited" : Long.toString(value);
        return value >= minimum
                ? new CheckResult(Severity.OK, subject, shown)
                : new CheckResult(Severity.NOTE, subject, "only " + shown + ". " + advice);
    }

    private static Optional<Long> processLimit(String name) {
        return firstWordAfter(Path.of("/proc/self/limits"), name);
    }

    /** Returns empty if the file is missing, as it is on other systems and in some containers. */
    private static Optional<Long> firstWordAfter(Path file, String label) {
        try (Stream<String> lines = Files.lines(file)) {
            return lines.filter(line -> line.startsWith(label))
                    .map(line -> line.substring(label.length()).strip().split("\\s", 2)[0])
                    .map(word -> word.equals("unlimited") ? Long.MAX_VALUE : Long.parseLong(word))
                    .findFirst();
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    private static boolean hasEntries(Path folder) {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.findAny().isPresent();
        } catch (IOException _) {
            return false;
        }
    }
}

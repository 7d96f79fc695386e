package io.verbena.bench;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** One installation of {@code ucx_perftest}. */
record UcxPerftest(Path folder, String version) {
    /** @param label distinguishes this configuration from the default in a measurement's name */
    record UcxConfig(String label, Map<String, String> environment, List<String> flags) {}

    static final UcxConfig SHARED_MEMORY = new UcxConfig("", Map.of("UCX_TLS", "sm,self"), List.of());

    /** Sends large messages through UCX's shared buffers too. By default the kernel copies them. */
    static final UcxConfig EAGER =
            new UcxConfig(", eager", Map.of("UCX_TLS", "sm,self", "UCX_RNDV_THRESH", "inf"), List.of());

    /** Receives a stream's bytes in place, without a copy. */
    static final UcxConfig IN_PLACE =
            new UcxConfig(", in place", SHARED_MEMORY.environment, List.of("-r", "recv_data"));

    static final UcxConfig TCP = new UcxConfig("", Map.of("UCX_TLS", "tcp", "UCX_NET_DEVICES", "lo"), List.of());

    /** Marks the rows in which Verbena, like this program, leaves the payload untouched. */
    static final String TITLE_SUFFIX = ", as ucx_perftest does it";

    private static final String PERFTEST = "ucx_perftest";

    static List<UcxPerftest> find(List<Path> prefixes) {
        for (Path prefix : prefixes) {
            if (!Files.isExecutable(prefix.resolve("bin").resolve(PERFTEST))) {
                throw new IllegalArgumentException(
                        prefix + " has no bin/ucx_perftest. Give the folder that UCX is installed in.");
            }
        }
        Stream<Path> onPath = Arrays.stream(
                        System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
                .map(Path::of)
                .filter(folder -> Files.isExecutable(folder.resolve(PERFTEST)))
                .limit(1);
        return Stream.concat(onPath, prefixes.stream().map(prefix -> prefix.resolve("bin")))
                .map(folder -> new UcxPerftest(folder, versionIn(folder)))
                .toList();
    }

    private static String versionIn(Path folder) {
        try (var info = new Subprocess(List.of(folder.resolve("ucx_info").toString(), "-v"), Map.of())) {
            return info.awaitLines().getFirst().replaceAll("[^0-9.]", "");
        }
    }

    Path executable() {
        return folder.resolve(PERFTEST);
    }
}

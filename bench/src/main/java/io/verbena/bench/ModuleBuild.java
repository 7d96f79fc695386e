package io.verbena.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Builds a module that only some comparisons need into its {@code target/quick}, when the first of them runs. */
final class ModuleBuild {
    private final String module;
    private final List<String> mavenOptions;
    private boolean isBuilt;

    ModuleBuild(String module, String... mavenOptions) {
        this.module = module;
        this.mavenOptions = List.of(mavenOptions);
    }

    void runOnce() {
        if (isBuilt) return;
        System.err.println("Building Verbena's " + module + "...");
        List<String> command =
                new ArrayList<>(List.of(MeasurementFactory.ROOT.resolve("build").toString(), "-Dquick"));
        command.addAll(mavenOptions);
        command.addAll(List.of("-pl", module, "-am", "package"));
        Subprocess.lastLineOf(command, Map.of());
        isBuilt = true;
    }
}

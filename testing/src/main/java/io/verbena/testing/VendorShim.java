package io.verbena.testing;

import java.nio.file.Path;
import java.util.EnumSet;
import java.util.List;

/** The vendors' drivers that {@code rig/vendor-shim.c} imitates over Soft-RoCE. */
public enum VendorShim {
    CONNECTX,
    /** An InfiniBand virtual function, which requires a global route header and is in the partition at index 1. */
    CONNECTX_VF,
    BROADCOM,
    INTEL,
    MANA,
    EFA,
    IWARP;

    private static final String PROPERTY = "verbena.ibverbs.library";

    /** Compiles the shim where the guest can see it. Returns the system property that loads it, as {@code name=value}. */
    public String property() {
        Path library = Path.of("target", "shim-" + name() + ".so").toAbsolutePath();
        Path source = SourceTree.ROOT.resolve("rig/vendor-shim.c");
        try (ChildProcess gcc = ChildProcess.start(List.of(
                "gcc",
                "-shared",
                "-fPIC",
                "-O1",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-DVENDOR=" + name(),
                "-o",
                library.toString(),
                source.toString(),
                "-Wl,--no-as-needed",
                "-libverbs"))) {
            gcc.awaitSuccess();
        } catch (InterruptedException interrupted) {
            throw new AssertionError(interrupted);
        }
        return PROPERTY + "=" + library;
    }

    /** Returns the vendor whose shim this JVM loads. */
    public static VendorShim loaded() {
        return valueOf(System.getProperty(PROPERTY, "").replaceAll(".*shim-(\\w+)\\.so", "$1"));
    }

    /** Returns whether this JVM loads the shim of a vendor that has memory windows. */
    public static boolean hasWindows() {
        return System.getProperty(PROPERTY) != null
                && EnumSet.of(CONNECTX, CONNECTX_VF, INTEL).contains(loaded());
    }

    /** Returns the index of the partition that works in this JVM, with or without a shim. */
    public static int partitionKeyIndex() {
        return System.getProperty(PROPERTY, "").contains(CONNECTX_VF.name()) ? 1 : 0;
    }
}

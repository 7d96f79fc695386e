package io.verbena.verbs;

import io.verbena.internal.util.OptionChecks;
import java.util.OptionalInt;

/** Placement hints for {@link ProtectionDomain#allocate}. The kernel ignores a hint that it cannot follow. */
public final class AllocationOptions {
    private static final AllocationOptions DEFAULTS = builder().build();

    private final boolean hugePages;
    private final OptionalInt numaNode;

    private AllocationOptions(Builder builder) {
        hugePages = builder.hugePages;
        numaNode = builder.numaNode;
    }

    public static AllocationOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        Builder builder = builder().hugePages(hugePages);
        builder.numaNode = numaNode;
        return builder;
    }

    /** Returns whether to ask for transparent huge pages, which relieve a NIC's address cache. The default is false. */
    public boolean hugePages() {
        return hugePages;
    }

    /** Returns the preferred NUMA node. If empty, the device's own node is preferred. */
    public OptionalInt numaNode() {
        return numaNode;
    }

    /** Builds {@link AllocationOptions}. */
    public static final class Builder {
        private static final int MAX_NODE = 1023;

        private boolean hugePages;
        private OptionalInt numaNode = OptionalInt.empty();

        private Builder() {}

        public Builder hugePages(boolean wanted) {
            hugePages = wanted;
            return this;
        }

        public Builder numaNode(int node) {
            numaNode = OptionalInt.of(OptionChecks.check("numaNode", node, 0, MAX_NODE));
            return this;
        }

        public AllocationOptions build() {
            return new AllocationOptions(this);
        }
    }
}

package io.verbena.memory;

import io.verbena.base.Fabric;
import io.verbena.base.Route;
import io.verbena.internal.util.OptionChecks;
import io.verbena.internal.util.Threads;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The options of one node, in addition to those of its context. All offsets are global offsets. */
public final class NodeOptions {
    private final Builder values;

    private NodeOptions(Builder values) {
        this.values = values;
    }

    public static NodeOptions defaults() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /**
     * The size of the region: 16 MiB by default. A region that Verbena allocates is zeroed, and is the fastest on
     * {@code shm}.
     */
    public long regionBytes() {
        return values.regionBytes;
    }

    /** The caller's own native memory for the region, such as a mapped file. Its arena cannot close before the node. */
    public Optional<MemorySegment> region() {
        return Optional.ofNullable(values.region);
    }

    /** The offset of the region's first byte: 0 by default. */
    public long baseOffset() {
        return values.baseOffset;
    }

    /** Where the {@link RegionAllocator} begins: by default at the base offset. */
    public long allocationStart() {
        return Math.max(values.allocationStart, baseOffset());
    }

    /** The start of a range that the allocator leaves alone. */
    public long reservedOffset() {
        return values.reservedOffset;
    }

    /** The size of the reserved range: 0 by default. */
    public long reservedBytes() {
        return values.reservedBytes;
    }

    /** The fabric that the node must be on: any by default. Devices on other fabrics are skipped. */
    public Optional<Fabric> fabric() {
        return Optional.ofNullable(values.fabric);
    }

    /** The flow label of the node's packets: 0 by default. */
    public int flowLabel() {
        return values.flowLabel;
    }

    /** Writes up to this size go inline, if the device grants that much: 64 by default. */
    public int inlineBytes() {
        return values.inlineBytes;
    }

    /** How long joining waits for the control plane and the other nodes: by default the context's connect timeout. */
    public Optional<Duration> joinTimeout() {
        return Optional.ofNullable(values.joinTimeout);
    }

    /**
     * Whether a server answers {@link RemoteMemory} and one-sided lanes as soon as it has joined, which is the default.
     * A server that must first fill its region turns this off, and then calls {@link MemoryNode#startServing}.
     */
    public boolean servesAtOnce() {
        return values.servesAtOnce;
    }

    /**
     * How many lanes the node's {@link RemoteMemory} shares among its callers: by default one for every four processors,
     * from 1 to 4. Each has a thread, a buffer of 1 MiB, and a queue pair at every server.
     */
    public int sharedLanes() {
        return values.sharedLanes;
    }

    /** Builds {@link NodeOptions}, whose methods say what each option means. */
    public static final class Builder {
        private long regionBytes = 16 << 20;
        private @Nullable MemorySegment region;
        private long baseOffset;
        private long allocationStart = -1;
        private long reservedOffset;
        private long reservedBytes;
        private @Nullable Fabric fabric;
        private int flowLabel;
        private int inlineBytes = 64;
        private @Nullable Duration joinTimeout;
        private boolean servesAtOnce = true;
        private int sharedLanes = Math.clamp(Runtime.getRuntime().availableProcessors() / 4, 1, 4);

        private Builder() {}

        /** Has Verbena allocate the region. */
        public Builder regionBytes(long value) {
            regionBytes = OptionChecks.check("regionBytes", value, 1L, GlobalAddress.MAX_OFFSET);
            region = null;
            return this;
        }

        public Builder region(MemorySegment value) {
            if (!value.isNative() || value.isReadOnly() || Threads.isConfined(value)) {
                throw new IllegalArgumentException(
                        "A region must be native, writable and not confined. Use Arena.ofShared(), or regionBytes.");
            }
            regionBytes(value.byteSize());
            region = value;
            return this;
        }

        public Builder baseOffset(long value) {
            baseOffset = offset("baseOffset", value);
            return this;
        }

        public Builder allocationStart(long value) {
            allocationStart = offset("allocationStart", value);
            return this;
        }

        public Builder reserved(long offset, long bytes) {
            reservedOffset = offset("The reserved offset", offset);
            reservedBytes = offset("The reserved size", bytes);
            return this;
        }

        private static long offset(String name, long value) {
            return OptionChecks.check(name, value, 0L, GlobalAddress.MAX_OFFSET);
        }

        public Builder fabric(@Nullable Fabric value) {
            fabric = value;
            return this;
        }

        public Builder flowLabel(int value) {
            Route.builder().flowLabel(value); // This validates the value.
            flowLabel = value;
            return this;
        }

        public Builder inlineBytes(int value) {
            inlineBytes = OptionChecks.check("inlineBytes", value, 0, 4096);
            return this;
        }

        public Builder joinTimeout(Duration value) {
            joinTimeout = OptionChecks.check("joinTimeout", value, Duration.ofMillis(10), Duration.ofDays(1));
            return this;
        }

        public Builder servesAtOnce(boolean value) {
            servesAtOnce = value;
            return this;
        }

        public Builder sharedLanes(int value) {
            sharedLanes = OptionChecks.check("sharedLanes", value, 1, LaneAcceptor.MAX_LANES_PER_NODE / 2);
            return this;
        }

        /** Throws {@link IllegalArgumentException} if an offset lies outside the region. */
        public NodeOptions build() {
            long end = offset("The region's end", baseOffset + regionBytes);
            if (allocationStart >= 0) OptionChecks.check("allocationStart", allocationStart, baseOffset, end);
            if (reservedBytes > 0) {
                OptionChecks.check("The reserved offset", reservedOffset, baseOffset, end);
                OptionChecks.check("The reserved size", reservedBytes, 0L, end - reservedOffset);
            }
            return new NodeOptions(copy());
        }

        private Builder copy() {
            Builder copy = new Builder()
                    .regionBytes(regionBytes)
                    .baseOffset(baseOffset)
                    .reserved(reservedOffset, reservedBytes)
                    .fabric(fabric)
                    .flowLabel(flowLabel)
                    .inlineBytes(inlineBytes)
                    .servesAtOnce(servesAtOnce)
                    .sharedLanes(sharedLanes);
            copy.region = region;
            copy.allocationStart = allocationStart;
            copy.joinTimeout = joinTimeout;
            return copy;
        }
    }
}

package io.verbena.sim;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import java.util.Map;
import java.util.Set;

/** The properties of a simulated device. Use them to try a program on a NIC with lower limits or fewer capabilities. */
public final class SimulatedDeviceOptions {
    private final Builder values;

    private SimulatedDeviceOptions(Builder values) {
        this.values = values;
    }

    public static SimulatedDeviceOptions defaults() {
        return builder().build();
    }

    /**
     * Returns a device that is as unforgiving as real NICs: a control call takes 250 µs, a dead neighbour 1 s and a flush
     * 20 ms, 8 MiB can be locked, and no acknowledgement timeout is below 537 ms.
     */
    public static SimulatedDeviceOptions strict() {
        return builder()
                .controlCallTime(Duration.ofNanos(250_000))
                .neighbourTimeout(Duration.ofSeconds(1))
                .flushDelay(Duration.ofMillis(20))
                .limits(Map.of(Limit.LOCKED_BYTES, 8L << 20))
                .minAckTimeout(Duration.ofMillis(537))
                .build();
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /** The port's MTU: 1024 by default, as on ordinary Ethernet. */
    public Mtu mtu() {
        return values.mtu;
    }

    /** Limits that replace the device's defaults. A value above the default has no effect. Regions and queues count against {@link Limit#LOCKED_BYTES}, with the sizes that they have on a ConnectX. */
    public Map<Limit, Long> limits() {
        return values.limits;
    }

    /** Capabilities that the device does not have. */
    public Set<Capability> lacking() {
        return values.lacking;
    }

    /** How long it takes to create, modify or close an object: 0 by default. With any more, the device lacks {@link Capability#FAST_REGISTRATION}. */
    public Duration controlCallTime() {
        return values.controlCallTime;
    }

    /** How long making an address handle or moving to RTR blocks, before it throws, if the peer does not answer ARP. By default, 0, neither waits for ARP. */
    public Duration neighbourTimeout() {
        return values.neighbourTimeout;
    }

    /** How long a failed queue pair takes to flush: 0 by default. A shared receive that the pair had begun to fill is lost if the pair is reset or closed sooner. */
    public Duration flushDelay() {
        return values.flushDelay;
    }

    /** The floor of an RC queue pair's acknowledgement timeout: 0 by default. With any more, the device lacks {@link Capability#EXACT_TIMEOUTS}. An hour stands for a NIC that ignores the timeout. */
    public Duration minAckTimeout() {
        return values.minAckTimeout;
    }

    /** The most bytes that a request takes inline: 1,024 by default and at most. */
    public int maxInlineBytes() {
        return values.maxInlineBytes;
    }

    /** Builds {@link SimulatedDeviceOptions}, whose methods say what each value means. */
    public static final class Builder {
        private Mtu mtu = Mtu.MTU_1024;
        private Map<Limit, Long> limits = Map.of();
        private Set<Capability> lacking = Set.of();

        private Duration controlCallTime = Duration.ZERO;
        private Duration neighbourTimeout = Duration.ZERO;
        private Duration flushDelay = Duration.ZERO;
        private Duration minAckTimeout = Duration.ZERO;
        private int maxInlineBytes = 1024;

        private Builder() {}

        public Builder mtu(Mtu value) {
            mtu = value;
            return this;
        }

        public Builder limits(Map<Limit, Long> value) {
            limits = Map.copyOf(value);
            return this;
        }

        public Builder lacking(Set<Capability> value) {
            lacking = Set.copyOf(value);
            return this;
        }

        public Builder controlCallTime(Duration value) {
            controlCallTime = OptionChecks.check("controlCallTime", value, Duration.ZERO, Duration.ofDays(1));
            return this;
        }

        public Builder neighbourTimeout(Duration value) {
            neighbourTimeout = OptionChecks.check("neighbourTimeout", value, Duration.ZERO, Duration.ofDays(1));
            return this;
        }

        public Builder flushDelay(Duration value) {
            flushDelay = OptionChecks.check("flushDelay", value, Duration.ZERO, Duration.ofDays(1));
            return this;
        }

        public Builder minAckTimeout(Duration value) {
            minAckTimeout = OptionChecks.check("minAckTimeout", value, Duration.ZERO, Duration.ofDays(1));
            return this;
        }

        public Builder maxInlineBytes(int value) {
            maxInlineBytes = OptionChecks.check("maxInlineBytes", value, 0, 1024);
            return this;
        }

        public SimulatedDeviceOptions build() {
            return new SimulatedDeviceOptions(copy());
        }

        private Builder copy() {
            return new Builder()
                    .mtu(mtu)
                    .limits(limits)
                    .lacking(lacking)
                    .controlCallTime(controlCallTime)
                    .neighbourTimeout(neighbourTimeout)
                    .flushDelay(flushDelay)
                    .minAckTimeout(minAckTimeout)
                    .maxInlineBytes(maxInlineBytes);
        }
    }
}

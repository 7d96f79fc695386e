package io.verbena.sim;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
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

    /** Limits that replace the device's defaults. A value above the default has no effect. */
    public Map<Limit, Long> limits() {
        return values.limits;
    }

    /** Capabilities that the device does not have. */
    public Set<Capability> lacking() {
        return values.lacking;
    }

    /** Builds {@link SimulatedDeviceOptions}, whose methods say what each value means. */
    public static final class Builder {
        private Mtu mtu = Mtu.MTU_1024;
        private Map<Limit, Long> limits = Map.of();
        private Set<Capability> lacking = Set.of();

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

        public SimulatedDeviceOptions build() {
            return new SimulatedDeviceOptions(copy());
        }

        private Builder copy() {
            return new Builder().mtu(mtu).limits(limits).lacking(lacking);
        }
    }
}

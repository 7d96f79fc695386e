package io.verbena.base;

import io.verbena.internal.util.OptionChecks;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The addressing that takes packets from a local port to a remote port ({@code ibv_ah_attr}). */
public final class Route {
    private final Builder values;

    private Route(Builder values) {
        this.values = values;
    }

    /** Returns a builder that starts with port 1, hop limit 64, no destination GID, and 0 for all other values. */
    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    public int port() {
        return values.port;
    }

    public int sourceGidIndex() {
        return values.sourceGidIndex;
    }

    public int destinationLid() {
        return values.destinationLid;
    }

    /** Returns the remote port's GID. Empty where the LID alone identifies the port, within one InfiniBand subnet. */
    public Optional<Gid> destinationGid() {
        return Optional.ofNullable(values.destinationGid);
    }

    /** Returns the service level, from 0 to 15, which the fabric maps to a priority. */
    public int serviceLevel() {
        return values.serviceLevel;
    }

    public int hopLimit() {
        return values.hopLimit;
    }

    /** Returns the traffic class. On RoCE v2 this is the DSCP and ECN byte of the IP header. */
    public int trafficClass() {
        return values.trafficClass;
    }

    public int flowLabel() {
        return values.flowLabel;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Route route && toString().equals(route.toString());
    }

    @Override
    public int hashCode() {
        return Objects.hash(values.destinationGid, values.destinationLid);
    }

    @Override
    public String toString() {
        return "port %d GID index %d to LID %d GID %s (service level %d, hop limit %d, traffic class %d, flow label %d)"
                .formatted(
                        port(),
                        sourceGidIndex(),
                        destinationLid(),
                        values.destinationGid == null ? "none" : values.destinationGid,
                        serviceLevel(),
                        hopLimit(),
                        trafficClass(),
                        flowLabel());
    }

    /** Builds a {@link Route}. */
    public static final class Builder {
        private int port = 1;
        private int sourceGidIndex;
        private int destinationLid;
        private @Nullable Gid destinationGid;
        private int serviceLevel;
        private int hopLimit = 64;
        private int trafficClass;
        private int flowLabel;

        private Builder() {}

        public Builder port(int number) {
            port = OptionChecks.check("port", number, 1, 255);
            return this;
        }

        public Builder sourceGidIndex(int index) {
            sourceGidIndex = OptionChecks.check("sourceGidIndex", index, 0, 255);
            return this;
        }

        public Builder destinationLid(int lid) {
            destinationLid = OptionChecks.check("destinationLid", lid, 0, 0xFFFF);
            return this;
        }

        public Builder destinationGid(@Nullable Gid gid) {
            destinationGid = gid;
            return this;
        }

        public Builder serviceLevel(int level) {
            serviceLevel = OptionChecks.check("serviceLevel", level, 0, 15);
            return this;
        }

        public Builder hopLimit(int hops) {
            hopLimit = OptionChecks.check("hopLimit", hops, 0, 255);
            return this;
        }

        public Builder trafficClass(int value) {
            trafficClass = OptionChecks.check("trafficClass", value, 0, 255);
            return this;
        }

        public Builder flowLabel(int label) {
            flowLabel = OptionChecks.check("flowLabel", label, 0, 0xF_FFFF);
            return this;
        }

        public Route build() {
            return new Route(copy());
        }

        private Builder copy() {
            return new Builder()
                    .port(port)
                    .sourceGidIndex(sourceGidIndex)
                    .destinationLid(destinationLid)
                    .destinationGid(destinationGid)
                    .serviceLevel(serviceLevel)
                    .hopLimit(hopLimit)
                    .trafficClass(trafficClass)
                    .flowLabel(flowLabel);
        }
    }
}

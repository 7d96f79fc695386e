package io.verbena.verbs;

import io.verbena.base.Fabric;
import java.net.InetAddress;
import java.util.Optional;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** Constraints on the port and GID that {@link Device#choosePath} picks. Verbena chooses whatever is left unset. */
public final class PathOptions {
    private static final PathOptions DEFAULTS = builder().build();

    private final OptionalInt port;
    private final OptionalInt gidIndex;
    private final @Nullable Fabric fabric;
    private final @Nullable InetAddress localAddress;

    private PathOptions(Builder builder) {
        port = builder.port;
        gidIndex = builder.gidIndex;
        fabric = builder.fabric;
        localAddress = builder.localAddress;
    }

    public static PathOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        var builder = new Builder().fabric(fabric).localAddress(localAddress);
        builder.port = port;
        builder.gidIndex = gidIndex;
        return builder;
    }

    public OptionalInt port() {
        return port;
    }

    public OptionalInt gidIndex() {
        return gidIndex;
    }

    /** Returns the fabric that the path must be on. */
    public Optional<Fabric> fabric() {
        return Optional.ofNullable(fabric);
    }

    /** Returns the address from which this host reaches the peer, such as the local address of a TCP connection. */
    public Optional<InetAddress> localAddress() {
        return Optional.ofNullable(localAddress);
    }

    /** Builds {@link PathOptions}. */
    public static final class Builder {
        private OptionalInt port = OptionalInt.empty();
        private OptionalInt gidIndex = OptionalInt.empty();
        private @Nullable Fabric fabric;
        private @Nullable InetAddress localAddress;

        private Builder() {}

        public Builder port(int number) {
            port = OptionalInt.of(number);
            return this;
        }

        public Builder gidIndex(int index) {
            gidIndex = OptionalInt.of(index);
            return this;
        }

        public Builder fabric(@Nullable Fabric required) {
            fabric = required;
            return this;
        }

        public Builder localAddress(@Nullable InetAddress address) {
            localAddress = address;
            return this;
        }

        public PathOptions build() {
            return new PathOptions(this);
        }
    }
}

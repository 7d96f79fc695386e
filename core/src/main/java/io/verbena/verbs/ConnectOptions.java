package io.verbena.verbs;

import io.verbena.internal.util.OptionChecks;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How {@link ConnectionManager#connect} or {@link Connection#accept} makes a connection. The queue pair's options give the rest. */
public final class ConnectOptions {
    private static final ConnectOptions DEFAULTS = builder().build();

    private final byte[] privateData;
    private final Duration timeout;
    private final @Nullable InetAddress localAddress;

    private ConnectOptions(Builder builder) {
        privateData = builder.privateData;
        timeout = builder.timeout;
        localAddress = builder.localAddress;
    }

    public static ConnectOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    /** Returns the default options with this private data. */
    public static ConnectOptions withPrivateData(byte[] privateData) {
        return builder().privateData(privateData).build();
    }

    public Builder toBuilder() {
        return new Builder().privateData(privateData).timeout(timeout).localAddress(localAddress);
    }

    /** Returns the bytes that go to the peer's program: at most 56 from a caller, and 196 from a listener. */
    public byte[] privateData() {
        return privateData.clone();
    }

    /** Returns the time within which the connection has to be established. The default is 10 s. */
    public Duration timeout() {
        return timeout;
    }

    /** Returns the address from which a NIC calls. By default it is the one of the NIC's that this host's routes choose. */
    public Optional<InetAddress> localAddress() {
        return Optional.ofNullable(localAddress);
    }

    /** Builds {@link ConnectOptions}, whose accessors describe each option. */
    public static final class Builder {
        private byte[] privateData = {};
        private Duration timeout = Duration.ofSeconds(10);
        private @Nullable InetAddress localAddress;

        private Builder() {}

        public Builder privateData(byte[] value) {
            privateData = value.clone();
            return this;
        }

        public Builder timeout(Duration value) {
            timeout = OptionChecks.check("timeout", value, Duration.ofMillis(1), Duration.ofDays(1));
            return this;
        }

        public Builder localAddress(@Nullable InetAddress value) {
            localAddress = value;
            return this;
        }

        public ConnectOptions build() {
            return new ConnectOptions(this);
        }
    }
}

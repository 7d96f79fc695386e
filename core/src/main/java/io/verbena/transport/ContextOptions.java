package io.verbena.transport;

import io.verbena.base.Fabric;
import io.verbena.base.Route;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The options that every transport shares. Each defaults from the environment variable that its method names, and else
 * as stated there.
 */
public final class ContextOptions {
    static final long MIN_POOL_BYTES = 4 << 20;
    private static final long MAX_POOL_BYTES = 1L << 46;
    private static final Duration MIN_TIMEOUT = Duration.ofMillis(10);
    private static final Duration MAX_TIMEOUT = Duration.ofHours(12);

    private final Builder values;

    private ContextOptions(Builder values) {
        this.values = values;
    }

    /** Throws {@link IllegalArgumentException}, naming the variable, if one is wrong. */
    public static ContextOptions defaults() {
        return builder().build();
    }

    /** Starts from the {@link #defaults}. */
    public static Builder builder() {
        return builder(System.getenv());
    }

    /** Starts from these variables in place of the environment's. */
    public static Builder builder(Map<String, String> variables) {
        var builder = new Builder();
        EnvironmentOptions.apply(variables, builder);
        return builder;
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /**
     * {@code VERBENA_DEVICE}: a device's name, several with commas between them, or by default {@code auto}, with which
     * each connection takes the first that works of {@code shm}, the active NICs and {@code udp}. A connection never
     * takes a device that was not named. A stream takes {@code tcp} in place of {@code udp}, and that may be named too.
     */
    public String device() {
        return values.device;
    }

    /**
     * {@code VERBENA_PORT}, {@code VERBENA_GID_INDEX}, {@code VERBENA_FABRIC} and {@code VERBENA_LOCAL_ADDRESS}. Under
     * {@code auto} the first three speak of the NICs only. The local address picks a NIC's GID, and is where plain {@code
     * udp} waits for peers that do not come by TCP: loopback by default.
     */
    public PathOptions path() {
        return values.path.build();
    }

    /** {@code VERBENA_TRAFFIC_CLASS}: on RoCE v2, the IP header's DSCP and ECN byte. 0 by default. */
    public int trafficClass() {
        return values.trafficClass;
    }

    /** {@code VERBENA_SERVICE_LEVEL}: that of the traffic. 0 by default. */
    public int serviceLevel() {
        return values.serviceLevel;
    }

    /** {@code VERBENA_HOP_LIMIT}: 64 by default. */
    public int hopLimit() {
        return values.hopLimit;
    }

    /**
     * {@code VERBENA_POOL_BYTES}: the cap on the pool, which grows as it is used. It is at least 4 MiB. The default is half
     * of the memory that the process has beside its heap, but from a sixteenth to a quarter of all, and at most 1 GiB.
     * Seven sixteenths are for {@link Context#lease}, as many for what arrives, and the rest for the transports' copies.
     */
    public long poolBytes() {
        return values.poolBytes;
    }

    /** {@code VERBENA_CONNECT_TIMEOUT}: when connecting gives up. 10 s by default. */
    public Duration connectTimeout() {
        return values.connectTimeout;
    }

    /**
     * {@code VERBENA_PEER_TIMEOUT}: how long a peer's device may be silent. 5 s by default. A shorter pause loses nothing,
     * and a dead peer is reported within twice this time, even an idle one.
     */
    public Duration peerTimeout() {
        return values.peerTimeout;
    }

    /** {@code VERBENA_SECRET_FILE} or {@code VERBENA_SECRET}, which must agree if both are set. Without one, anyone may connect. */
    public Optional<Secret> secret() {
        return Optional.ofNullable(values.secret);
    }

    /** {@code VERBENA_TRACE}: the file to which a JSON line is appended for each operation. None by default. */
    public Optional<Path> trace() {
        return Optional.ofNullable(values.trace);
    }

    /** {@code VERBENA_TRACE_TAG}: what marks this context's lines there, in up to 256 characters. The process id by default. */
    public String traceTag() {
        return values.traceTag;
    }

    /** Builds {@link ContextOptions}, whose methods say what each option means. A wrong value throws at once. */
    public static final class Builder {
        private String device = Adapters.AUTO;
        private PathOptions.Builder path = PathOptions.builder();
        private int trafficClass;
        private int serviceLevel;
        private int hopLimit = 64;
        private long poolBytes = DefaultPoolSize.BYTES;
        private Duration connectTimeout = Duration.ofSeconds(10);
        private Duration peerTimeout = Duration.ofSeconds(5);
        private @Nullable Secret secret;
        private @Nullable Path trace;
        private String traceTag = Long.toString(ProcessHandle.current().pid());

        private Builder() {}

        public Builder device(String value) {
            device = value;
            return this;
        }

        /** Replaces the port, GID index, fabric and local address. */
        public Builder path(PathOptions value) {
            path = value.toBuilder();
            return this;
        }

        public Builder port(int value) {
            path.port(value);
            return this;
        }

        public Builder gidIndex(int value) {
            path.gidIndex(value);
            return this;
        }

        public Builder fabric(@Nullable Fabric value) {
            path.fabric(value);
            return this;
        }

        public Builder localAddress(@Nullable InetAddress value) {
            path.localAddress(value);
            return this;
        }

        public Builder trafficClass(int value) {
            Route.builder().trafficClass(value); // It knows the range.
            trafficClass = value;
            return this;
        }

        public Builder serviceLevel(int value) {
            Route.builder().serviceLevel(value);
            serviceLevel = value;
            return this;
        }

        public Builder hopLimit(int value) {
            Route.builder().hopLimit(value);
            hopLimit = value;
            return this;
        }

        public Builder poolBytes(long value) {
            poolBytes = OptionChecks.check("poolBytes", value, MIN_POOL_BYTES, MAX_POOL_BYTES);
            return this;
        }

        public Builder connectTimeout(Duration value) {
            connectTimeout = OptionChecks.check("connectTimeout", value, MIN_TIMEOUT, MAX_TIMEOUT);
            return this;
        }

        public Builder peerTimeout(Duration value) {
            peerTimeout = OptionChecks.check("peerTimeout", value, MIN_TIMEOUT, MAX_TIMEOUT);
            return this;
        }

        public Builder secret(@Nullable Secret value) {
            secret = value;
            return this;
        }

        public Builder trace(@Nullable Path value) {
            trace = value;
            return this;
        }

        public Builder traceTag(String value) {
            OptionChecks.check("The length of traceTag", value.length(), 0, 256);
            traceTag = value;
            return this;
        }

        public ContextOptions build() {
            return new ContextOptions(copy());
        }

        private Builder copy() {
            return new Builder()
                    .device(device)
                    .path(path.build())
                    .trafficClass(trafficClass)
                    .serviceLevel(serviceLevel)
                    .hopLimit(hopLimit)
                    .poolBytes(poolBytes)
                    .connectTimeout(connectTimeout)
                    .peerTimeout(peerTimeout)
                    .secret(secret)
                    .trace(trace)
                    .traceTag(traceTag);
        }
    }
}

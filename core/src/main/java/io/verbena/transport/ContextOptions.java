package io.verbena.transport;

import io.verbena.base.Fabric;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.Route;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.pool.DataNetwork;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The options that every transport shares. Each accessor names the environment variable that sets the option, and the
 * default that applies when the variable is unset.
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

    /** Returns the options from the environment. A wrong variable throws {@link IllegalArgumentException}. */
    public static ContextOptions defaults() {
        return builder().build();
    }

    /** Returns a builder that starts from the {@link #defaults}. */
    public static Builder builder() {
        return builder(System.getenv());
    }

    /** Returns a builder that starts from these variables instead of the process's environment. */
    public static Builder builder(Map<String, String> variables) {
        var builder = new Builder();
        EnvironmentOptions.apply(variables, builder);
        return builder;
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /**
     * {@code VERBENA_DEVICE}: a device's name, a comma-separated list of names, or {@code auto}, the default. With
     * {@code auto}, each connection uses the first working device among {@code shm}, the active NICs, {@code tcp} and
     * {@code udp}. With names, a connection uses only the named devices, and {@code tcp} last.
     */
    public String device() {
        return values.device;
    }

    /**
     * {@code VERBENA_PORT}, {@code VERBENA_GID_INDEX}, {@code VERBENA_FABRIC} and {@code VERBENA_LOCAL_ADDRESS}: which
     * port and address of a device to use. Under {@code auto} the first three apply only to NICs. The local address
     * selects a NIC's GID. It is also the address, loopback by default, on which plain {@code udp} and {@code tcp} wait for peers
     * that do not connect by host and port.
     */
    public PathOptions path() {
        return values.path.build();
    }

    /**
     * {@code VERBENA_NETWORK}: the network that carries the data, as a subnet such as {@code 10.8.0.0/24} or the name of
     * an interface. It picks the address of {@code tcp} and {@code udp}, and a RoCE NIC's GID. Host names and handshakes
     * may use another network. By default the data goes the way of the handshake.
     */
    public Optional<String> network() {
        return Optional.ofNullable(values.network);
    }

    /** {@code VERBENA_TRAFFIC_CLASS}: on RoCE v2, the DSCP and ECN byte of the IP header. The default is 0. */
    public int trafficClass() {
        return values.trafficClass;
    }

    /** {@code VERBENA_SERVICE_LEVEL}: the priority class of the packets, from 0 to 15. The default is 0. */
    public int serviceLevel() {
        return values.serviceLevel;
    }

    /** {@code VERBENA_PARTITION_KEY_INDEX}: the index of the InfiniBand partition in a NIC's P_Key table. The default is 0. */
    public int partitionKeyIndex() {
        return values.partitionKeyIndex;
    }

    /** {@code VERBENA_HOP_LIMIT}: how many routers a packet may cross. The default is 64. */
    public int hopLimit() {
        return values.hopLimit;
    }

    /**
     * {@code VERBENA_POOL_BYTES}: the cap on the buffer pool, which grows on demand. The minimum is 4 MiB. The default
     * is half of the process's memory outside the heap, kept between a sixteenth and a quarter of the process's total
     * memory, and at most 1 GiB. Seven sixteenths of the pool are for {@link Context#lease}, seven sixteenths for
     * incoming data, and the rest for the transports' copies.
     */
    public long poolBytes() {
        return values.poolBytes;
    }

    /** {@code VERBENA_CONNECT_TIMEOUT}: how long an attempt to connect may take. The default is 10 s. */
    public Duration connectTimeout() {
        return values.connectTimeout;
    }

    /**
     * {@code VERBENA_PEER_TIMEOUT}: how long a peer's device may be silent. The default is 5 s. A shorter pause loses
     * nothing. A dead peer is reported within twice this time, even on an idle connection.
     */
    public Duration peerTimeout() {
        return values.peerTimeout;
    }

    /**
     * {@code VERBENA_SECRET_FILE} or {@code VERBENA_SECRET}: the secret that a peer must know. The two variables must
     * agree if both are set. Without a secret, anyone may connect.
     */
    public Optional<Secret> secret() {
        return Optional.ofNullable(values.secret);
    }

    /** {@code VERBENA_TRACE}: the file that gets a JSON line for each operation. By default nothing is traced. */
    public Optional<Path> trace() {
        return Optional.ofNullable(values.trace);
    }

    /**
     * {@code VERBENA_TRACE_TAG}: up to 256 characters that label this context's trace lines. The default is the PID.
     */
    public String traceTag() {
        return values.traceTag;
    }

    /** Builds {@link ContextOptions}, whose accessors describe each option. A setter throws for a wrong value. */
    public static final class Builder {
        private String device = Adapters.AUTO;
        private PathOptions.Builder path = PathOptions.builder();
        private @Nullable String network;
        private int trafficClass;
        private int serviceLevel;
        private int partitionKeyIndex;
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

        public Builder network(@Nullable String value) {
            if (value != null) DataNetwork.parse(value); // Throws if the value names no network.
            network = value;
            return this;
        }

        public Builder trafficClass(int value) {
            Route.builder().trafficClass(value); // Throws if the value is out of range.
            trafficClass = value;
            return this;
        }

        public Builder serviceLevel(int value) {
            Route.builder().serviceLevel(value);
            serviceLevel = value;
            return this;
        }

        public Builder partitionKeyIndex(int value) {
            QueuePairAttributes.builder().partitionKeyIndex(value);
            partitionKeyIndex = value;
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
                    .network(network)
                    .trafficClass(trafficClass)
                    .serviceLevel(serviceLevel)
                    .partitionKeyIndex(partitionKeyIndex)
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

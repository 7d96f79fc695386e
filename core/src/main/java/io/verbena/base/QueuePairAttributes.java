package io.verbena.base;

import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Some or all of a queue pair's settings: those that go with one change of state, or those that a query found. Asking
 * for one that is not set throws {@link NoSuchElementException}.
 */
public final class QueuePairAttributes {
    /** The name of a setting, which prints as its method does. Later releases may add members. */
    public enum Name {
        PORT("port"),
        PARTITION_KEY_INDEX("partitionKeyIndex"),
        QUEUE_KEY("queueKey"),
        ACCESS("access"),
        ROUTE("route"),
        PATH_MTU("pathMtu"),
        DESTINATION_QUEUE_PAIR("destinationQueuePair"),
        RECEIVE_PSN("receivePsn"),
        SEND_PSN("sendPsn"),
        RESPONDER_READ_DEPTH("responderReadDepth"),
        REQUESTER_READ_DEPTH("requesterReadDepth"),
        MIN_RNR_TIMER("minRnrTimer"),
        TIMEOUT("timeout"),
        RETRY_COUNT("retryCount"),
        RNR_RETRY_COUNT("rnrRetryCount");

        private final String method;

        Name(String method) {
            this.method = method;
        }

        @Override
        public String toString() {
            return method;
        }
    }

    private static final QueuePairAttributes NONE = builder().build();

    private final Map<Name, Object> values;

    private QueuePairAttributes(EnumMap<Name, Object> values) {
        this.values = Collections.unmodifiableMap(new EnumMap<>(values));
    }

    public static QueuePairAttributes none() {
        return NONE;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return new Builder().setAll(this);
    }

    /** The settings that are set. */
    public Set<Name> names() {
        return values.keySet();
    }

    public boolean has(Name name) {
        return values.containsKey(name);
    }

    /** The local port. */
    public int port() {
        return (int) get(Name.PORT);
    }

    /** The P_Key's place in the port's table. */
    public int partitionKeyIndex() {
        return (int) get(Name.PARTITION_KEY_INDEX);
    }

    /** The Q_Key that a datagram must carry to be received. */
    public int queueKey() {
        return (int) get(Name.QUEUE_KEY);
    }

    /** The remote operations that the queue pair serves. Each region must allow them too. */
    @SuppressWarnings("unchecked") // The builder stores nothing else under this name.
    public Set<Access> access() {
        return (Set<Access>) get(Name.ACCESS);
    }

    /** The way to the peer. */
    public Route route() {
        return (Route) get(Name.ROUTE);
    }

    /** The packet size, which must be the same at both ends. */
    public Mtu pathMtu() {
        return (Mtu) get(Name.PATH_MTU);
    }

    /** The number of the peer's queue pair. */
    public int destinationQueuePair() {
        return (int) get(Name.DESTINATION_QUEUE_PAIR);
    }

    /** The packet sequence number that the peer sends first. */
    public int receivePsn() {
        return (int) get(Name.RECEIVE_PSN);
    }

    /** The packet sequence number that this end sends first. */
    public int sendPsn() {
        return (int) get(Name.SEND_PSN);
    }

    /** How many of the peer's READs and atomics are served at once. */
    public int responderReadDepth() {
        return (int) get(Name.RESPONDER_READ_DEPTH);
    }

    /** How many READs and atomics may be under way; at most the peer's responder depth. */
    public int requesterReadDepth() {
        return (int) get(Name.REQUESTER_READ_DEPTH);
    }

    /** How long a sender waits when no receive is posted: 1 is 0.01 ms, 12 is 0.64 ms, 31 is 492 ms, 0 is 655 ms. */
    public int minRnrTimer() {
        return (int) get(Name.MIN_RNR_TIMER);
    }

    /** The wait for an acknowledgement is 4.096 µs × 2 to this power; 0 waits for ever. */
    public int timeout() {
        return (int) get(Name.TIMEOUT);
    }

    /** How often a request is sent again after a timeout. */
    public int retryCount() {
        return (int) get(Name.RETRY_COUNT);
    }

    /** How often a request is sent again when no receive is posted; 7 is for ever. */
    public int rnrRetryCount() {
        return (int) get(Name.RNR_RETRY_COUNT);
    }

    private Object get(Name name) {
        Object value = values.get(name);
        if (value == null) throw new NoSuchElementException(name + " is not set; these are: " + names() + ".");
        return value;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof QueuePairAttributes attributes && values.equals(attributes.values);
    }

    @Override
    public int hashCode() {
        return values.hashCode();
    }

    @Override
    public String toString() {
        return values.toString();
    }

    /** Builds {@link QueuePairAttributes}, whose methods say what each setting means. */
    public static final class Builder {
        private final EnumMap<Name, Object> values = new EnumMap<>(Name.class);

        private Builder() {}

        /** Takes over every setting that {@code other} has. */
        public Builder setAll(QueuePairAttributes other) {
            values.putAll(other.values);
            return this;
        }

        public Builder port(int value) {
            return set(Name.PORT, value, 1, 255);
        }

        public Builder partitionKeyIndex(int value) {
            return set(Name.PARTITION_KEY_INDEX, value, 0, 0xFFFF);
        }

        public Builder queueKey(int value) {
            return set(Name.QUEUE_KEY, value);
        }

        public Builder access(Access... rights) {
            Set<Access> set = EnumSet.noneOf(Access.class);
            Collections.addAll(set, rights);
            return set(Name.ACCESS, Collections.unmodifiableSet(set));
        }

        public Builder route(Route value) {
            return set(Name.ROUTE, value);
        }

        public Builder pathMtu(Mtu value) {
            return set(Name.PATH_MTU, value);
        }

        public Builder destinationQueuePair(int value) {
            return set(Name.DESTINATION_QUEUE_PAIR, value, 0, RangeChecks.MAX_24_BITS);
        }

        public Builder receivePsn(int value) {
            return set(Name.RECEIVE_PSN, value, 0, RangeChecks.MAX_24_BITS);
        }

        public Builder sendPsn(int value) {
            return set(Name.SEND_PSN, value, 0, RangeChecks.MAX_24_BITS);
        }

        public Builder responderReadDepth(int value) {
            return set(Name.RESPONDER_READ_DEPTH, value, 0, 255);
        }

        public Builder requesterReadDepth(int value) {
            return set(Name.REQUESTER_READ_DEPTH, value, 0, 255);
        }

        public Builder minRnrTimer(int value) {
            return set(Name.MIN_RNR_TIMER, value, 0, 31);
        }

        public Builder timeout(int value) {
            return set(Name.TIMEOUT, value, 0, 31);
        }

        public Builder retryCount(int value) {
            return set(Name.RETRY_COUNT, value, 0, 7);
        }

        public Builder rnrRetryCount(int value) {
            return set(Name.RNR_RETRY_COUNT, value, 0, 7);
        }

        public QueuePairAttributes build() {
            return new QueuePairAttributes(values);
        }

        private Builder set(Name name, int value, int min, int max) {
            return set(name, RangeChecks.check(name.toString(), value, min, max));
        }

        private Builder set(Name name, Object value) {
            values.put(name, Objects.requireNonNull(value, name.toString()));
            return this;
        }
    }
}

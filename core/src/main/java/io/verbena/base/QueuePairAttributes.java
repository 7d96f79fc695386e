package io.verbena.base;

import io.verbena.internal.util.OptionChecks;
import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A set of queue pair settings ({@code ibv_qp_attr}): the arguments of one state change, or the result of a query. An
 * accessor throws {@link NoSuchElementException} if its attribute is not set.
 */
public final class QueuePairAttributes {
    /** Identifies an attribute. {@code toString} returns the name of its accessor. Later releases may add members. */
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

    /** Returns the names of the attributes that are set. */
    public Set<Name> names() {
        return values.keySet();
    }

    public boolean has(Name name) {
        return values.containsKey(name);
    }

    /** Returns the number of the local port. */
    public int port() {
        return (int) get(Name.PORT);
    }

    /** Returns the index of the partition key (P_Key) in the port's table. A partition resembles a VLAN. */
    public int partitionKeyIndex() {
        return (int) get(Name.PARTITION_KEY_INDEX);
    }

    /** Returns the queue key (Q_Key), which a datagram must carry for this UD queue pair to receive it. */
    public int queueKey() {
        return (int) get(Name.QUEUE_KEY);
    }

    /** Returns the remote operations that the queue pair serves. The target region must allow an operation too. */
    @SuppressWarnings("unchecked") // The builder stores nothing else under this name.
    public Set<Access> access() {
        return (Set<Access>) get(Name.ACCESS);
    }

    /** Returns the route to the peer's port. */
    public Route route() {
        return (Route) get(Name.ROUTE);
    }

    /** Returns the packet payload size, which must be the same at both ends. */
    public Mtu pathMtu() {
        return (Mtu) get(Name.PATH_MTU);
    }

    /** Returns the number of the peer's queue pair. */
    public int destinationQueuePair() {
        return (int) get(Name.DESTINATION_QUEUE_PAIR);
    }

    /** Returns the packet sequence number (PSN) of the first packet that the peer sends. */
    public int receivePsn() {
        return (int) get(Name.RECEIVE_PSN);
    }

    /** Returns the packet sequence number (PSN) of the first packet that this end sends. */
    public int sendPsn() {
        return (int) get(Name.SEND_PSN);
    }

    /** Returns how many of the peer's READs and atomics this end serves at once. */
    public int responderReadDepth() {
        return (int) get(Name.RESPONDER_READ_DEPTH);
    }

    /** Returns how many READs and atomics may be outstanding. This must not exceed the peer's responder depth. */
    public int requesterReadDepth() {
        return (int) get(Name.REQUESTER_READ_DEPTH);
    }

    /**
     * Returns the code for how long the peer waits before it resends a message that found no posted receive ("receiver
     * not ready", RNR). Code 1 is 0.01 ms, 12 is 0.64 ms, 31 is 492 ms, and 0 is 655 ms.
     */
    public int minRnrTimer() {
        return (int) get(Name.MIN_RNR_TIMER);
    }

    /** Returns the exponent of the acknowledgement timeout, which is 4.096 µs × 2^timeout. 0 means no timeout. */
    public int timeout() {
        return (int) get(Name.TIMEOUT);
    }

    /** Returns how often a request is resent after an acknowledgement timeout before the request fails. */
    public int retryCount() {
        return (int) get(Name.RETRY_COUNT);
    }

    /** Returns how often a request is resent when the peer has no receive posted. 7 means without limit. */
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

    /** Builds {@link QueuePairAttributes}, whose accessors describe each attribute. */
    public static final class Builder {
        private static final int MAX_24_BITS = 0xFF_FFFF;

        private final EnumMap<Name, Object> values = new EnumMap<>(Name.class);

        private Builder() {}

        /** Copies every attribute that is set in {@code other}. */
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
            return set(Name.DESTINATION_QUEUE_PAIR, value, 0, MAX_24_BITS);
        }

        public Builder receivePsn(int value) {
            return set(Name.RECEIVE_PSN, value, 0, MAX_24_BITS);
        }

        public Builder sendPsn(int value) {
            return set(Name.SEND_PSN, value, 0, MAX_24_BITS);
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
            return set(name, OptionChecks.check(name.toString(), value, min, max));
        }

        private Builder set(Name name, Object value) {
            values.put(name, Objects.requireNonNull(value, name.toString()));
            return this;
        }
    }
}

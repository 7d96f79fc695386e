package io.verbena.memory;

import io.verbena.internal.util.OptionChecks;
import java.util.Collection;
import java.util.Collections;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** The options of one lane. */
public final class LaneOptions {
    static final int MAX_DEPTH = 1 << 15;

    private final Builder values;

    private LaneOptions(Builder values) {
        this.values = values;
    }

    public static LaneOptions defaults() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /**
     * The number of the other nodes' lane that this lane pairs with, and which must name this lane in turn. By default
     * both have the same number. Towards its own node, a lane always pairs with itself.
     */
    public OptionalInt remoteLane() {
        return values.remoteLane;
    }

    /** The nodes that the lane reaches: by default its own node, and all that the deployment connects that node to. */
    public Optional<Set<Integer>> nodes() {
        return Optional.ofNullable(values.nodes);
    }

    /**
     * Whether only this end opens the lane. Such a lane reaches only servers, which answer it by themselves. It carries
     * no immediates, because nobody would poll for them. False by default, but every lane of a dynamic client is
     * one-sided.
     */
    public boolean isOneSided() {
        return values.isOneSided;
    }

    /** How many requests to one node are under way at a time: 128 by default, or less if the device has less. */
    public int sendDepth() {
        return values.sendDepth;
    }

    /** How many immediates from one node can wait for a poll before that node's lane is held up: 128 by default. */
    public int receiveDepth() {
        return values.receiveDepth;
    }

    /** Builds {@link LaneOptions}, whose methods say what each option means. A wrong value throws at once. */
    public static final class Builder {
        private OptionalInt remoteLane = OptionalInt.empty();
        private @Nullable Set<Integer> nodes;
        private boolean isOneSided;
        private int sendDepth = 128;
        private int receiveDepth = 128;

        private Builder() {}

        public Builder remoteLane(int value) {
            remoteLane = OptionalInt.of(OptionChecks.check("remoteLane", value, 0, Integer.MAX_VALUE));
            return this;
        }

        public Builder nodes(Collection<Integer> value) {
            if (value.isEmpty()) throw new IllegalArgumentException("A lane needs at least one node.");
            nodes = Collections.unmodifiableSet(new TreeSet<>(value));
            return this;
        }

        public Builder oneSided(boolean value) {
            isOneSided = value;
            return this;
        }

        public Builder sendDepth(int value) {
            sendDepth = OptionChecks.check("sendDepth", value, 1, MAX_DEPTH);
            return this;
        }

        public Builder receiveDepth(int value) {
            receiveDepth = OptionChecks.check("receiveDepth", value, 1, MAX_DEPTH);
            return this;
        }

        public LaneOptions build() {
            if (isOneSided && remoteLane.isPresent())
                throw new IllegalArgumentException("A one-sided lane pairs with no lane. Leave remoteLane out.");
            return new LaneOptions(copy());
        }

        private Builder copy() {
            Builder copy =
                    new Builder().oneSided(isOneSided).sendDepth(sendDepth).receiveDepth(receiveDepth);
            copy.remoteLane = remoteLane;
            copy.nodes = nodes;
            return copy;
        }
    }
}

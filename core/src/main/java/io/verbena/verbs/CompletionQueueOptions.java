package io.verbena.verbs;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The optional settings of a completion queue. */
public final class CompletionQueueOptions {
    private static final CompletionQueueOptions DEFAULTS = builder().build();

    private final @Nullable CompletionChannel channel;
    private final boolean timestamps;

    private CompletionQueueOptions(Builder builder) {
        channel = builder.channel;
        timestamps = builder.timestamps;
    }

    public static CompletionQueueOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return builder().channel(channel).timestamps(timestamps);
    }

    /** Returns the channel for the events that {@link CompletionQueue#arm} requests. By default there is none. */
    public Optional<CompletionChannel> channel() {
        return Optional.ofNullable(channel);
    }

    /** Returns whether completions have timestamps, which need {@code COMPLETION_TIMESTAMPS}. The default is false. */
    public boolean timestamps() {
        return timestamps;
    }

    /** Builds {@link CompletionQueueOptions}. */
    public static final class Builder {
        private @Nullable CompletionChannel channel;
        private boolean timestamps;

        private Builder() {}

        public Builder channel(@Nullable CompletionChannel events) {
            channel = events;
            return this;
        }

        public Builder timestamps(boolean wanted) {
            timestamps = wanted;
            return this;
        }

        public CompletionQueueOptions build() {
            return new CompletionQueueOptions(this);
        }
    }
}

package io.verbena.provider.spi;

import io.verbena.base.QueuePairType;
import io.verbena.base.QueueSizes;
import org.jspecify.annotations.Nullable;

/** The arguments for a new queue pair. The inline size is only a request; the other sizes are within the limits. */
public record QueuePairSpec(
        QueuePairType type,
        QueueSizes sizes,
        CompletionQueueHandle sendCompletions,
        CompletionQueueHandle receiveCompletions,
        @Nullable SharedReceiveQueueHandle sharedReceives) {}

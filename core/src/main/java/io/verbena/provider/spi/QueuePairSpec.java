package io.verbena.provider.spi;

import io.verbena.base.QueuePairType;
import io.verbena.base.QueueSizes;
import org.jspecify.annotations.Nullable;

/** What a queue pair is made of. The inline size is a wish; the other sizes are within the device's limits. */
public record QueuePairSpec(
        QueuePairType type,
        QueueSizes sizes,
        CompletionQueueHandle sendCompletions,
        CompletionQueueHandle receiveCompletions,
        @Nullable SharedReceiveQueueHandle sharedReceives) {}

package io.verbena.stream;

import io.verbena.internal.metrics.CounterSchema;

/** The counts of one stream. */
final class StreamCounters {
    static final CounterSchema<StreamCounters> COUNTERS = CounterSchema.<StreamCounters>empty()
            .count("bytes.written", it -> it.bytesWritten)
            .count("bytes.read", it -> it.bytesRead)
            .count("bytes.written_without_copy", it -> it.bytesSentInPlace)
            .count("bytes.read_without_copy", it -> it.bytesReadInPlace)
            .count("messages.sent", it -> it.messagesSent)
            .count("messages.received", it -> it.messagesReceived)
            .count("acknowledgements.sent", it -> it.acknowledgementsSent)
            .count("completions.unknown", it -> it.unknownCompletions);

    long bytesWritten;
    long bytesRead;
    long bytesSentInPlace;
    long bytesReadInPlace;
    long messagesSent;
    long messagesReceived;
    long acknowledgementsSent;
    long unknownCompletions;
}

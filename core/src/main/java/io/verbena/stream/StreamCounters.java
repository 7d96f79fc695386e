package io.verbena.stream;

import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ConnectionGauges;
import org.jspecify.annotations.Nullable;

/** The counts of one stream. */
final class StreamCounters {
    static final CounterSchema<StreamCounters> COUNTERS = CounterSchema.<StreamCounters>empty()
            .count("bytes.written", "Bytes written", it -> it.bytesWritten)
            .count("bytes.read", "Bytes read", it -> it.bytesRead)
            .count("bytes.written_without_copy", "Bytes sent from a lease in place", it -> it.bytesSentInPlace)
            .count(
                    "bytes.read_without_copy",
                    "Bytes handed out or skipped where they had arrived",
                    it -> it.bytesReadInPlace)
            .count("messages.sent", "Messages that carried written bytes", it -> it.messagesSent)
            .count("messages.received", "Messages received", it -> it.messagesReceived)
            .count("acknowledgements.sent", "Messages sent only to acknowledge", it -> it.acknowledgementsSent)
            .count("completions.unknown", "Completions that matched no request", it -> it.unknownCompletions)
            .and(ConnectionGauges.of((it, kind) -> it.device == kind ? 1 : 0));

    /** The kind of device that the stream is connected on, or null. */
    Adapter.@Nullable Kind device;

    long bytesWritten;
    long bytesRead;
    long bytesSentInPlace;
    long bytesReadInPlace;
    long messagesSent;
    long messagesReceived;
    long acknowledgementsSent;
    long unknownCompletions;
}

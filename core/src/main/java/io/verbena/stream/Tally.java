package io.verbena.stream;

import io.verbena.base.Counters;
import java.util.Map;
import java.util.function.LongSupplier;

/** The counts of one stream. */
final class Tally {
    long bytesWritten;
    long bytesRead;
    long bytesSentInPlace;
    long bytesReadInPlace;
    long messagesSent;
    long messagesReceived;
    long acknowledgementsSent;
    long unknownCompletions;

    Counters counters() {
        return Counters.of(Map.<String, LongSupplier>of(
                "bytes.written", () -> bytesWritten,
                "bytes.read", () -> bytesRead,
                "bytes.written_without_copy", () -> bytesSentInPlace,
                "bytes.read_without_copy", () -> bytesReadInPlace,
                "messages.sent", () -> messagesSent,
                "messages.received", () -> messagesReceived,
                "acknowledgements.sent", () -> acknowledgementsSent,
                "completions.unknown", () -> unknownCompletions));
    }
}

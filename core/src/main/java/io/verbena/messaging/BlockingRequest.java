package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.PrintableText;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A blocking peer's request that awaits its reply, and the buffer for that. Callers hold the driver's lock. */
final class BlockingRequest {
    final Promise<ReceivedMessage> reply;

    boolean isDelivered;
    boolean isAnswered;

    private final @Nullable Lease buffer;
    private boolean isLent;

    /** Keeps a share of the buffer until the reply has come or is given up. */
    BlockingRequest(Session session, UUID id, Promise<ReceivedMessage> reply, @Nullable Lease buffer) {
        this.reply = reply;
        this.buffer = buffer == null ? null : buffer.slice(0, buffer.size());
        if (this.buffer == null) return;
        reply.whenDone(this.buffer::close);
        reply.whenDone(() -> {
            // The caller is told only when no reply is arriving in its buffer, not even a duplicate.
            if (isLent) session.discardReply(id, reply.hold());
        });
    }

    /** Lends the buffer only once, so that a second reply cannot overwrite the first. */
    @Nullable
    Lease bufferFor(Message announced) {
        if (buffer == null || isLent || announced.size() > buffer.size()) return null;
        isLent = true;
        return buffer.slice(0, announced.size());
    }

    void onReply(Message message, BlockingPeer sender) {
        isAnswered = true;
        if (message.isError()) {
            byte[] reason = message.segment()
                    .asSlice(0, Math.min(message.size(), RecordFormat.MAX_REASON_BYTES))
                    .toArray(JAVA_BYTE);
            reply.fail(new RdmaException(
                    RdmaException.Kind.SERVER_ERROR,
                    "%s has answered with an error: %s"
                            .formatted(sender, PrintableText.oneLineOf(new String(reason, UTF_8)))));
            return;
        }
        if (buffer != null && message.size() <= buffer.size()) {
            MemorySegment bytes = message.segment();
            if (bytes.address() != buffer.segment().address()) buffer.segment().copyFrom(bytes);
        }
        reply.succeed(new ReceivedMessage(sender, message, () -> {}));
    }
}

package io.verbena.cli.pipe;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTextSanitizer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/**
 * The listener's final acknowledgement, and the failures for a missing one. The acknowledgement is the count of bytes
 * written out (8 bytes, big-endian), or else the text of the listener's failure.
 */
final class PipeAck {
    /** A pipe waits for a slow reader indefinitely. The transport's keep-alive detects a dead peer. */
    static final Duration NO_TIMEOUT = Duration.ofDays(3650);

    private PipeAck() {}

    static byte[] encodeCount(long bytes) {
        return ByteBuffer.allocate(Long.BYTES).putLong(bytes).array();
    }

    static CommandFailure incomplete(long bytes) {
        return new CommandFailure(
                "The sender went away after %d bytes, so the output is incomplete. Send again.".formatted(bytes));
    }

    static CommandFailure listenerFailure(byte[] text) {
        return new CommandFailure("The listener failed: " + PeerTextSanitizer.printable(text));
    }

    static CommandFailure notConfirmed(@Nullable Throwable cause) {
        String why = cause instanceof IOException
                ? "Cannot read the input (" + cause.getMessage() + ")."
                : cause == null ? "The listener has closed." : String.valueOf(cause.getMessage());
        return new CommandFailure(why + " The listener's output is not known to be complete; send again.", cause);
    }

    static long await(CompletableFuture<Long> transfer) throws InterruptedException {
        try {
            return transfer.get();
        } catch (ExecutionException failure) {
            throw new CommandFailure(
                    String.valueOf(Objects.requireNonNull(failure.getCause()).getMessage()), failure);
        }
    }

    static void check(byte[] ack, long sent) {
        if (ack.length != Long.BYTES) throw listenerFailure(ack);
        if (!Arrays.equals(ack, encodeCount(sent))) {
            throw new CommandFailure(
                    "The listener counts other than the %d bytes that were sent. Check that it is `verbena pipe`."
                            .formatted(sent));
        }
    }
}

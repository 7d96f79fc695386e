package io.verbena.verbs;

import io.verbena.provider.spi.WorkRequest;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/**
 * Flags for a request on a send queue. Combine them with {@link #and}, which does not allocate. Later releases may add
 * flags.
 */
public final class SendFlags {
    private static final SendFlags[] ALL =
            IntStream.range(0, 16).mapToObj(SendFlags::new).toArray(SendFlags[]::new);

    /** The default: the request always produces a completion. */
    public static final SendFlags SIGNALED = ALL[0];

    /**
     * The request produces a completion only if it fails. It occupies the send queue, and its buffers stay in use,
     * until the completion of a later request has been polled. So signal at least one request in every {@code
     * sendDepth}.
     */
    public static final SendFlags UNSIGNALED = ALL[WorkRequest.SIGNALED];

    /** Posting copies the data, so the buffer can be reused at once. For small SENDs and WRITEs only. */
    public static final SendFlags INLINE = ALL[WorkRequest.INLINE];

    /** The message wakes a peer that called {@link CompletionQueue#armSolicited}. */
    public static final SendFlags SOLICITED = ALL[WorkRequest.SOLICITED];

    /** The request does not start until all earlier READs and atomics have finished. */
    public static final SendFlags FENCE = ALL[WorkRequest.FENCE];

    /**
     * The flags in {@link WorkRequest}'s encoding. Indexes of {@link #ALL} invert SIGNALED, so that OR combines them.
     */
    final int bits;

    private SendFlags(int index) {
        bits = index ^ WorkRequest.SIGNALED;
    }

    public SendFlags and(SendFlags other) {
        return ALL[(bits ^ WorkRequest.SIGNALED) | (other.bits ^ WorkRequest.SIGNALED)];
    }

    @Override
    public String toString() {
        var names = new StringJoiner(" and ");
        names.add((bits & WorkRequest.SIGNALED) != 0 ? "SIGNALED" : "UNSIGNALED");
        if ((bits & WorkRequest.INLINE) != 0) names.add("INLINE");
        if ((bits & WorkRequest.SOLICITED) != 0) names.add("SOLICITED");
        if ((bits & WorkRequest.FENCE) != 0) names.add("FENCE");
        return names.toString();
    }
}

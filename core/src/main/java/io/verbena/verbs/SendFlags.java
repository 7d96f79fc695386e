package io.verbena.verbs;

import io.verbena.provider.spi.WorkRequest;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/** How a request is sent. Combine flags with {@link #and}, which allocates nothing. Later releases may add flags. */
public final class SendFlags {
    private static final SendFlags[] ALL =
            IntStream.range(0, 16).mapToObj(SendFlags::new).toArray(SendFlags[]::new);

    /** The default: the request is signalled, so it always gives a completion. */
    public static final SendFlags SIGNALED = ALL[0];

    /**
     * The request gives a completion only if it fails. It keeps its place in the send queue, and its buffers, until the
     * completion of a later request has been polled: signal at least one request in every queueful.
     */
    public static final SendFlags UNSIGNALED = ALL[WorkRequest.SIGNALED];

    /** The data is copied during the post, so its buffer is free at once. For small SENDs and WRITEs. */
    public static final SendFlags INLINE = ALL[WorkRequest.INLINE];

    /** The receive wakes a completion queue that was armed for solicited completions only. */
    public static final SendFlags SOLICITED = ALL[WorkRequest.SOLICITED];

    /** The request does not start until all earlier READs and atomics have finished. */
    public static final SendFlags FENCE = ALL[WorkRequest.FENCE];

    /** As a work request has them. The index in {@link #ALL} has the signalled bit inverted, so that flags add up. */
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

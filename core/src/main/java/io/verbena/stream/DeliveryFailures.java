package io.verbena.stream;

import io.verbena.base.RdmaException;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;

/**
 * Collects the streams that may have lost bytes without their users having been told. The endpoint's close reports
 * them.
 */
final class DeliveryFailures {
    private static final int MAX_CAUSES = 8;

    private final List<IOException> causes = new ArrayList<>();
    private long count;

    void add(IOException cause) {
        count++;
        if (causes.size() < MAX_CAUSES) causes.add(cause);
    }

    /** The user has learnt of this failure in another way. */
    void remove(IOException cause) {
        count--;
        causes.remove(cause);
    }

    boolean isEmpty() {
        return count == 0;
    }

    RdmaException toException() {
        String message = "The endpoint has closed, but %s may have lost bytes."
                .formatted(count == 1 ? "a stream" : count + " streams");
        if (causes.isEmpty()) return new RdmaException(RdmaException.Kind.DISCONNECTED, message);
        IOException first = causes.getFirst();
        var failure = new RdmaException(
                first instanceof SocketTimeoutException
                        ? RdmaException.Kind.TIMED_OUT
                        : RdmaException.Kind.DISCONNECTED,
                message + " " + first.getMessage(),
                first);
        causes.stream().skip(1).forEach(failure::addSuppressed);
        return failure;
    }
}

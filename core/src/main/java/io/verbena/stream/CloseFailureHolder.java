package io.verbena.stream;

import java.io.IOException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Holds the reason why one stream may have lost bytes, and keeps it in the endpoint's {@link DeliveryFailures} until
 * the user has been told.
 */
final class CloseFailureHolder {
    private final DeliveryFailures endpointFailures;
    private @Nullable IOException cause;
    private boolean isListed;
    private boolean isDismissed;

    CloseFailureHolder(DeliveryFailures endpointFailures) {
        this.endpointFailures = endpointFailures;
    }

    Optional<IOException> get() {
        return Optional.ofNullable(cause);
    }

    /**
     * If only the end marker was lost, the stream's own close reports the failure, and the endpoint's close does not.
     */
    void set(IOException failure, boolean hasLostBytes) {
        if (isDismissed) return;
        cause = failure;
        isListed = hasLostBytes;
        if (isListed) endpointFailures.add(failure);
    }

    /** The handler can still ask for the cause, but the endpoint's close need not repeat it. */
    void onHandlerTold() {
        if (isListed && cause != null) endpointFailures.remove(cause);
        isListed = false;
    }

    /** The user has aborted the stream, or knows that it has failed. */
    void dismiss() {
        onHandlerTold();
        cause = null;
        isDismissed = true;
    }
}

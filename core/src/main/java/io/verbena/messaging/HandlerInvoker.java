package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Calls the user's handler, and keeps what that throws until the endpoint is in order again. */
final class HandlerInvoker {
    private static final int MAX_SUPPRESSED = 8;

    private final EndpointHandler handler;
    private final boolean isInternalHandler;
    private @Nullable Throwable thrown;
    private boolean isRethrowSuspended;

    /** @param isInternalHandler the handler is a blocking endpoint's, whose failure must not be acknowledged as a delivery */
    HandlerInvoker(EndpointHandler handler, boolean isInternalHandler) {
        this.isInternalHandler = isInternalHandler;
        this.handler = handler;
    }

    void onMessage(Message message) {
        try {
            handler.onMessage(message);
        } catch (Throwable failure) {
            saveFailure(failure);
        }
        message.expire();
    }

    void onResult(Peer peer, long handle, @Nullable RdmaException failure) {
        try {
            if (failure == null) handler.onSent(peer, handle);
            else handler.onSendFailed(peer, handle, failure);
        } catch (Throwable thrownByHandler) {
            saveFailure(thrownByHandler);
        }
    }

    void onWritable(Peer peer) {
        try {
            handler.onWritable(peer);
        } catch (Throwable failure) {
            saveFailure(failure);
        }
    }

    void onAbandoned(Message announced) {
        call(target -> target.onAbandoned(announced));
        announced.expire();
    }

    /** For the rare calls. */
    void call(Consumer<EndpointHandler> call) {
        try {
            call.accept(handler);
        } catch (Throwable failure) {
            saveFailure(failure);
        }
    }

    /** Has the transfer use the handler's buffer, if that gives one. A failure refuses the message. */
    void askForBuffer(Message announced, InboundLargeMessage large, ContextState contextState) {
        try (Lease lease = handler.bufferFor(announced)) {
            if (lease != null) large.use(lease, contextState);
        } catch (Throwable failure) {
            large.refusal = FrameTag.NO_BUFFER;
            saveFailure(failure);
        }
        announced.expire();
    }

    @SuppressWarnings("ReferenceEquality")
    private void saveFailure(Throwable failure) {
        if (isInternalHandler) throw Linux.unchecked(failure);
        if (thrown == null) thrown = failure;
        else if (thrown != failure && thrown.getSuppressed().length < MAX_SUPPRESSED) thrown.addSuppressed(failure);
    }

    /** While the endpoint closes, which no handler's failure should cut short. */
    void suspendRethrow() {
        isRethrowSuspended = true;
    }

    void resumeRethrow() {
        isRethrowSuspended = false;
        rethrow();
    }

    void rethrow() {
        Throwable failure = thrown;
        if (failure == null || isRethrowSuspended) return;
        thrown = null;
        throw Linux.unchecked(failure);
    }
}

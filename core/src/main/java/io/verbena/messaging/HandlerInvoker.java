package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Calls the user's handler, and saves its exceptions until the endpoint's state is consistent again. */
final class HandlerInvoker {
    private static final int MAX_SUPPRESSED = 8;

    private final EndpointHandler handler;
    private final boolean isInternalHandler;
    private @Nullable Throwable thrown;
    private boolean isRethrowSuspended;

    /**
     * @param isInternalHandler the handler is a blocking endpoint's, so an exception is thrown at once: otherwise a
     *     lost message would be acknowledged
     */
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

    /** Serves the rare events, for which allocating a lambda does not matter. */
    void call(Consumer<EndpointHandler> call) {
        try {
            call.accept(handler);
        } catch (Throwable failure) {
            saveFailure(failure);
        }
    }

    /** Gives the message the handler's buffer, if the handler returns one. An exception refuses the message. */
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

    /** Stops {@link #rethrow} from throwing, so that a handler's exception cannot cut a close short. */
    void suspendRethrow() {
        isRethrowSuspended = true;
    }

    void resumeRethrow() {
        isRethrowSuspended = false;
        rethrow();
    }

    boolean hasFailure() {
        return thrown != null;
    }

    void rethrow() {
        Throwable failure = thrown;
        if (failure == null || isRethrowSuspended) return;
        thrown = null;
        throw Linux.unchecked(failure);
    }
}

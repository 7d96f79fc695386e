package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.Promise;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.Queue;
import java.util.SequencedSet;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A blocking peer's sends in one flow that have no result yet. Callers hold the driver's lock. */
final class BlockingSendQueue {
    /** One message or request. Its caller makes it before taking the lock. */
    static final class Send {
        final Draft draft;
        final Duration timeout;
        private Promise<?> outcome;
        private LongConsumer onSent;
        /** Exists only if the send has met back pressure, and succeeds when the send no longer waits. */
        @Nullable
        Promise<Boolean> room;

        private long handle = Peer.BACK_PRESSURED;
        private boolean hasResult;
        private boolean hasStayedQueued;

        @SuppressWarnings("NullAway.Init") // begin() sets the outcome.
        Send(Draft draft, Duration timeout) {
            this.draft = draft;
            this.timeout = timeout;
        }

        /** Returns false if the message has certainly not left this end. */
        boolean mayHaveLeft() {
            return handle != Peer.BACK_PRESSURED && !hasStayedQueued;
        }

        private void onWaitOver() {
            if (room != null) room.succeed(true);
        }
    }

    private final BlockingDriver driver;
    private final Peer peer;
    /** The sends under back pressure. Each has a blocked caller, which bounds their number. */
    private final SequencedSet<Send> waiting = new LinkedHashSet<>();
    /** The sends that the peer has accepted. Their results come in this order. */
    private final Queue<Send> accepted = new ArrayDeque<>(1);

    BlockingSendQueue(BlockingDriver driver, Peer peer) {
        this.driver = driver;
        this.peer = peer;
    }

    /** Blocks, without the lock, until there is room in the peer's queue. An interrupt abandons {@code begun}. */
    static <T> Promise<T> awaitRoom(@Nullable Promise<Boolean> room, Promise<T> begun) {
        try {
            if (room != null) room.await();
        } catch (InterruptedException _) {
            begun.abandon();
            Thread.currentThread().interrupt();
        } catch (RdmaException _) {
            // The endpoint has closed, which the send's own promise reports.
        }
        return begun;
    }

    /** The caller gives {@code outcome} its deadline. */
    void begin(Send send, Promise<?> outcome, LongConsumer onSent) {
        send.outcome = outcome;
        send.onSent = onSent;
        // The message leaves first, so that the rest overlaps with its way to the peer. If the draft's memory cannot be
        // sent, trySend() throws to the caller, who made that mistake.
        if (!waiting.isEmpty() || !trySend(send)) {
            send.room = driver.newPromise();
            waiting.add(send);
        }
        outcome.whenDone(() -> forget(send));
    }

    /** Returns false under back pressure. */
    private boolean trySend(Send send) {
        try {
            send.handle = peer.trySend(send.draft);
        } catch (RdmaException failure) {
            send.outcome.fail(failure);
            return true;
        }
        if (send.handle == Peer.BACK_PRESSURED) return false;
        accepted.add(send);
        send.onWaitOver();
        return true;
    }

    /** The caller gets its memory back, so the endpoint must stop reading it. */
    private void forget(Send send) {
        if (send.room != null) waiting.remove(send);
        send.onWaitOver();
        if (send.handle == Peer.BACK_PRESSURED || send.hasResult) return;
        // A request can be answered before it has arrived whole, if the peer knows its id.
        peer.session.withdraw(
                send.handle,
                send.outcome.failure() instanceof RdmaException failure
                        ? failure
                        : new RdmaException(RdmaException.Kind.REFUSED, "It has been answered."));
    }

    void onResult(long handle, @Nullable RdmaException failure) {
        Send send = accepted.remove();
        send.hasResult = true;
        send.hasStayedQueued = failure != null && peer.session.sender.hasStayedQueued(handle);
        if (failure == null) send.onSent.accept(handle);
        else send.outcome.fail(failure);
    }

    void retryWaiting() {
        while (!waiting.isEmpty()) {
            Send send = waiting.getFirst();
            try {
                if (!trySend(send)) return;
            } catch (RuntimeException mistake) {
                send.outcome.fail(QueuedSend.unusableMemory(mistake));
            }
            waiting.remove(send);
        }
    }
}

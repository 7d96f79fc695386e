package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.ObjectPool;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Reports the results of a peer's two flows in the order of the sends. A result that comes early waits here. */
final class SendResultSequencer {
    private static final int MAX_POOLED_RUNS = 64;

    /** A run of replies that were accepted with no other message between them. */
    private static final class ReplyRun {
        long messagesBefore;
        long repliesAfter;
    }

    private final HandlerInvoker callbacks;
    private final Peer peer;
    private final MessageSender messages;
    private final MessageSender replies;
    private final ArrayDeque<ReplyRun> runs = new ArrayDeque<>(1);
    private final ObjectPool<ReplyRun> runPool = new ObjectPool<>(ReplyRun::new, MAX_POOLED_RUNS);
    private final Map<Long, RdmaException> failures = new HashMap<>();
    private long messagesReported;
    private long repliesReported;

    SendResultSequencer(HandlerInvoker callbacks, Peer peer, MessageSender messages, MessageSender replies) {
        this.callbacks = callbacks;
        this.peer = peer;
        this.messages = messages;
        this.replies = replies;
        this.messagesReported = messages.completed;
    }

    void onReplyAccepted() {
        ReplyRun run = runs.peekLast();
        if (run == null || run.messagesBefore != messages.accepted) {
            run = runPool.take();
            run.messagesBefore = messages.accepted;
            runs.add(run);
        }
        run.repliesAfter = replies.accepted;
    }

    /** The {@link MessageSender} has already counted this send as completed. */
    void onResult(long handle, @Nullable RdmaException failure) {
        if (failure != null) failures.put(handle, failure);
        while (true) {
            ReplyRun run = runs.peek();
            if (run == null || messagesReported < run.messagesBefore) {
                if (messagesReported == messages.completed) return;
                report(messages.handleOf(messagesReported++));
            } else {
                if (repliesReported == replies.completed) return;
                if (repliesReported + 1 == run.repliesAfter) runPool.put(runs.remove());
                report(replies.handleOf(repliesReported++));
            }
        }
    }

    private void report(long handle) {
        callbacks.onResult(peer, handle, failures.isEmpty() ? null : failures.remove(handle));
    }
}

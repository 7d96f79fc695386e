package io.verbena.messaging;

import org.jspecify.annotations.Nullable;

/** Answers the requests of a {@link RequestServer}. It is called on many virtual threads at once, and may block. As in any pool, a thread serves one request after another, so clear the thread-locals that you set. */
@FunctionalInterface
public interface RequestHandler {
    /**
     * Returns the reply. An exception fails the caller's request instead, with the exception's text as the reason. The
     * server reads the array after the handler has returned, so leave it unchanged. It also closes the request, so copy
     * whatever is to be kept.
     *
     * <p>A message that is no {@link ReceivedMessage#isRequest request} comes here too, and its result is ignored.
     *
     * @return null if the handler has answered by itself, with {@link ReceivedMessage#reply} or {@link
     *     ReceivedMessage#replyError}
     */
    byte @Nullable [] handle(ReceivedMessage request) throws Exception;
}

package io.verbena.verbs;

/** Takes completions, on the thread that polls. It may post, and may close things. */
@FunctionalInterface
public interface CompletionHandler {
    /** If this throws, the poll ends with the exception, and the next poll goes on with the next completion. */
    void onCompletion(Completion completion);
}

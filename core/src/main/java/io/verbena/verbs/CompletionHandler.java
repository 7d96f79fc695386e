package io.verbena.verbs;

/** Handles completions on the thread that polls. A handler may post requests and close objects. */
@FunctionalInterface
public interface CompletionHandler {
    /** If this method throws, the poll throws the same exception, and the next poll starts at the next completion. */
    void onCompletion(Completion completion);
}

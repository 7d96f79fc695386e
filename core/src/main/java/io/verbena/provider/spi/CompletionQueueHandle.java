package io.verbena.provider.spi;

/** A provider's completion queue. Reading has two steps, so that a provider can fetch many entries at once. */
public interface CompletionQueueHandle {
    /** The result of {@link #refill} once the queue has overrun. */
    int OVERRUN = -1;

    /** Fetches up to about {@code wanted} completions, and returns how many are ready for {@link #take}. */
    int refill(int wanted);

    /** Moves the oldest fetched completion into {@code target}. Returns false if there is none. */
    boolean take(WorkCompletion target);

    void arm(boolean solicitedOnly);

    /**
     * Returns true if the provider knows, without a lock or a system call, that the queue is still {@link #arm}ed and
     * holds no completion, not even from before it was armed.
     */
    default boolean isArmedAndEmpty() {
        return false;
    }

    /** Returns the frequency of the timestamp clock. */
    long timestampHertz();

    /** Returns the mask of the bits that a timestamp uses before it wraps. */
    long timestampMask();

    void close();
}

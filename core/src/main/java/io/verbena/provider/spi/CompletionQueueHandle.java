package io.verbena.provider.spi;

/** A completion queue, read in two steps so that a provider can fetch many entries at once. */
public interface CompletionQueueHandle {
    /** What {@link #refill} returns once the queue has overrun. */
    int OVERRUN = -1;

    /** Looks for up to about {@code wanted} completions, and returns how many are waiting to be taken. */
    int refill(int wanted);

    /** Moves the oldest waiting completion into {@code target}. False if none waits. */
    boolean take(WorkCompletion target);

    void arm(boolean solicitedOnly);

    /** The rate of the clock behind the timestamps. */
    long timestampHertz();

    /** The bits of a timestamp that count before it wraps. */
    long timestampMask();

    void close();
}

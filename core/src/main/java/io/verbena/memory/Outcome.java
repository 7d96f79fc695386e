package io.verbena.memory;

/** What has become of an operation by the time that {@link Lane#get}, {@link Lane#put} or an atomic returns. */
public enum Outcome {
    /**
     * The operation has succeeded, and so has every earlier operation of this lane to that node. Its local bytes are
     * the caller's again, and it has no event. Events of the earlier operations may still wait for a poll.
     */
    DONE,

    /** The lane has accepted the operation, as when a {@code try...} method returns true. A poll tells how it ends. */
    PENDING,

    /** The lane has not accepted the operation. Poll, and call again. */
    FULL
}

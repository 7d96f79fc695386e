package io.verbena.memory;

/** Whether an operation's success is reported. A failure always is. */
public enum Signaling {
    SIGNALED,

    /**
     * The operation has succeeded, and its buffers are free, once a later signalled operation of the same lane to the
     * same node has succeeded.
     */
    UNSIGNALED
}

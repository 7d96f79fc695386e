package io.verbena.memory;

/** Whether an operation's success is reported. A failure always is. */
public enum Signaling {
    SIGNALED,

    /** It has succeeded, and its buffers are free, once a later signalled operation of that lane to that node has. */
    UNSIGNALED
}

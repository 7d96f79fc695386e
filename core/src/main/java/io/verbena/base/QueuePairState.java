package io.verbena.base;

/** Where a queue pair stands. Any state can be left for {@link #RESET}, and any other for {@link #ERROR}. */
public enum QueuePairState {
    /** New or emptied. Nothing can be posted. */
    RESET,
    /** Receives can be posted. */
    INIT,
    /** Ready to receive: the peer's requests are served. */
    RTR,
    /** Ready to send. */
    RTS,
    /** Send queue drain: requests that have begun finish, and the others wait for a return to {@link #RTS}. */
    SQD,
    /** Send queue error: a UC or UD send failed. Sends are flushed until a return to {@link #RTS}; receives go on. */
    SQE,
    /** All work, also what is posted later, completes as {@link Status#WR_FLUSH_ERR}. */
    ERROR
}

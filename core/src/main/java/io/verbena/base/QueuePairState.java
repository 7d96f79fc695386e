package io.verbena.base;

/**
 * The state of a queue pair. The usual sequence is RESET, INIT, RTR, RTS. A queue pair can go to {@link #RESET} from
 * any state, and to {@link #ERROR} from any state except RESET.
 */
public enum QueuePairState {
    /** The queue pair is new or has been emptied. Nothing can be posted. */
    RESET,
    /** Initialized: receives can be posted, but nothing arrives yet. */
    INIT,
    /** Ready to receive: the queue pair serves the peer's requests. */
    RTR,
    /** Ready to send: the queue pair is fully operational. */
    RTS,
    /** Send queue drain: started requests finish, and the other requests wait for a return to {@link #RTS}. */
    SQD,
    /** Send queue error: a UC or UD send failed. Sends are flushed until a return to {@link #RTS}; receives go on. */
    SQE,
    /** All requests, including those posted later, are flushed: they complete with {@link Status#WR_FLUSH_ERR}. */
    ERROR
}

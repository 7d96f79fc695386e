package io.verbena.base;

/**
 * The type of an asynchronous event ({@code ibv_event_type}): a change in a queue, a port or a device that no
 * completion reports. Later releases may add members.
 */
public enum EventType {
    /** A completion queue received more completions than its capacity, and is unusable. */
    CQ_ERR,
    /** A queue pair failed, and the cause was not one of its own requests. */
    QP_FATAL,
    /** A queue pair failed because its peer sent an invalid request. */
    QP_REQ_ERR,
    /** A queue pair failed because its peer tried to access memory without the right to do so. */
    QP_ACCESS_ERR,
    /** A queue pair in RTR received its first request. Not every device reports this event. */
    COMM_EST,
    /** A queue pair in SQD has finished all the requests that it had started. */
    SQ_DRAINED,
    /** A failed queue pair will take no more receives from its shared receive queue. */
    QP_LAST_WQE_REACHED,
    /** The number of receives in a shared receive queue fell below the armed limit. The limit is now disarmed. */
    SRQ_LIMIT_REACHED,
    SRQ_ERR,
    DEVICE_FATAL,
    PORT_ACTIVE,
    PORT_ERR,
    LID_CHANGE,
    PKEY_CHANGE,
    GID_CHANGE,
    SM_CHANGE,
    CLIENT_REREGISTER,
    /** An event that this release does not know. */
    UNKNOWN
}

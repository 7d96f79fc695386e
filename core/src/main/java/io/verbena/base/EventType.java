package io.verbena.base;

/** Something that happened outside any request. Later releases may add members. */
public enum EventType {
    /** A completion queue overran and is unusable. */
    CQ_ERR,
    /** A queue pair failed for a reason that no request of its own explains. */
    QP_FATAL,
    /** A queue pair failed because its peer sent an invalid request. */
    QP_REQ_ERR,
    /** A queue pair failed because its peer reached for memory that it has no right to. */
    QP_ACCESS_ERR,
    /** A queue pair in RTR got its first request. Not every device reports it. */
    COMM_EST,
    /** A queue pair in SQD has no request under way any more. */
    SQ_DRAINED,
    /** A failed queue pair will take nothing more from its shared receive queue. */
    QP_LAST_WQE_REACHED,
    /** A shared receive queue fell below its limit, which is now disarmed. */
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

package io.verbena.conformance;

/** Where Linux 6.12's Soft-RoCE departs from the specification, which Verbena's own devices follow. */
enum SoftRoceQuirk {
    /** The kernel replaces a route's hop limit with that of its routing table, for every RoCE device. */
    IGNORES_HOP_LIMIT,
    /** A SEND or WRITE with a bad local key gets WR_FLUSH_ERR, and so may earlier unacknowledged requests. */
    FLUSHES_ON_BAD_LOCAL_KEY,
    /** A receive that is too small or not writable gets LOC_QP_OP_ERR, and its sender REM_OP_ERR. */
    BLURS_RECEIVE_ERRORS,
    /** A responder that fails raises no QP_ACCESS_ERR, QP_REQ_ERR or QP_FATAL. */
    RAISES_NO_QUEUE_PAIR_ERRORS,
    /** A misaligned atomic is refused at the post. */
    REFUSES_MISALIGNED_ATOMICS,
    /** A queue armed for solicited completions sleeps through a failure. */
    SOLICITED_IGNORES_FAILURES,
    /** A datagram over the MTU succeeds, and is not sent. */
    DROPS_LONG_DATAGRAMS,
    /** A datagram that is too long for a shared queue's receive fails that receive with REM_INV_REQ_ERR. */
    FAILS_SHARED_RECEIVE_ON_LONG_DATAGRAM,
    /** A fenced request that has to be sent again, as after a missing receive, can stall the send queue for good. */
    STALLS_ON_RESENT_FENCE,

    /** A SEND that invalidates a wrong key fails its receiver, and is acknowledged all the same. */
    ACKNOWLEDGES_BAD_INVALIDATIONS,
    /** An invalidation fails a UC queue pair. */
    CANNOT_INVALIDATE_ON_UC,
    /** A bind runs again when an earlier request is resent, and then fails the queue pair. */
    REPEATS_BINDS,
    /** The key of a window reaches all of its region, so the transports use no windows there. */
    IGNORES_WINDOW_BOUNDS
}

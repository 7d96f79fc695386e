package io.verbena.base;

/** A feature that only some devices have. Every device has RC queue pairs. Later releases may add members. */
public enum Capability {
    UC_QUEUE_PAIRS,
    UD_QUEUE_PAIRS,
    SHARED_RECEIVE_QUEUES,
    ATOMICS,
    COMPLETION_TIMESTAMPS,
    /** Registering and closing a slice of a region need no system call, so each transfer can have its own key. */
    FAST_REGISTRATION,
    /** Memory windows of type 2, which a queue pair binds and invalidates without a system call. */
    MEMORY_WINDOWS,
    /** A queue pair can move from RTS to SQD. */
    SEND_QUEUE_DRAIN,
    /** An RC queue pair gives up on a silent peer when its timeout and retry count say. NICs may wait far longer. */
    EXACT_TIMEOUTS,
    /**
     * Queue pairs connect to each other's addresses. Only iWARP lacks this, and needs a connection manager. It also has no
     * immediates, fails a connection on which a message finds no receive, and completes a send before it has arrived.
     */
    CONNECT_BY_ADDRESS
}

package io.verbena.base;

/** What only some devices can do. Every device has RC queue pairs. Later releases may add members. */
public enum Capability {
    UC_QUEUE_PAIRS,
    UD_QUEUE_PAIRS,
    SHARED_RECEIVE_QUEUES,
    ATOMICS,
    COMPLETION_TIMESTAMPS,
    /** Registering a slice of a region and closing it take no kernel call, so each transfer can have a key of its own. */
    FAST_REGISTRATION
}

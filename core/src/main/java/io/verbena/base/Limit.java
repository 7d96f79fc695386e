package io.verbena.base;

/** A size or count for which a device has a maximum. Later releases may add members. */
public enum Limit {
    PROTECTION_DOMAINS,
    REGIONS,
    REGION_BYTES,
    MESSAGE_BYTES,
    COMPLETION_QUEUES,
    COMPLETION_QUEUE_CAPACITY,
    QUEUE_PAIRS,
    /** The number of requests in one send or receive queue. */
    QUEUE_DEPTH,
    /** The number of pieces (separate buffers) in one request's scatter-gather list. */
    PIECES,
    /** The number of READs and atomics that a queue pair may have outstanding. */
    REQUESTER_READ_DEPTH,
    /** The number of its peer's READs and atomics that a queue pair may serve at once. */
    RESPONDER_READ_DEPTH,
    SHARED_RECEIVE_QUEUES,
    SHARED_RECEIVE_QUEUE_DEPTH,
    SHARED_RECEIVE_QUEUE_PIECES,
    ADDRESS_HANDLES,
    PARTITION_KEYS,
    /** The number of pieces that one READ may scatter its data over. It can be below {@link #PIECES}. */
    READ_PIECES,
    MEMORY_WINDOWS,
    /** The memory that the process may pin, for regions and queues together. */
    LOCKED_BYTES
}

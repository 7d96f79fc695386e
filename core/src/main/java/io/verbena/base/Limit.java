package io.verbena.base;

/** A size or count that a device bounds. Later releases may add members. */
public enum Limit {
    PROTECTION_DOMAINS,
    REGIONS,
    REGION_BYTES,
    MESSAGE_BYTES,
    COMPLETION_QUEUES,
    COMPLETION_QUEUE_CAPACITY,
    QUEUE_PAIRS,
    /** Requests in one send or receive queue. */
    QUEUE_DEPTH,
    /** Entries in one request's scatter-gather list. */
    PIECES,
    /** READs and atomics that a queue pair may have under way. */
    REQUESTER_READ_DEPTH,
    /** READs and atomics that a queue pair may be serving. */
    RESPONDER_READ_DEPTH,
    SHARED_RECEIVE_QUEUES,
    SHARED_RECEIVE_QUEUE_DEPTH,
    SHARED_RECEIVE_QUEUE_PIECES,
    ADDRESS_HANDLES,
    PARTITION_KEYS
}

package io.verbena.base;

/** The operation that a completion reports. Later releases may add members. */
public enum Opcode {
    SEND,
    WRITE,
    READ,
    COMPARE_AND_SWAP,
    FETCH_AND_ADD,
    /** A receive that a peer's SEND filled, or a receive that failed. */
    RECEIVE,
    /** A receive that a peer's WRITE with immediate consumed. The receive's own buffer is unchanged. */
    RECEIVE_WRITE,
    BIND_WINDOW,
    INVALIDATE_WINDOW
}

package io.verbena.base;

/** The operation that a completion reports. Later releases may add members. */
public enum Opcode {
    SEND,
    WRITE,
    READ,
    COMPARE_AND_SWAP,
    FETCH_AND_ADD,
    /** A receive that a SEND filled, or that failed. */
    RECEIVE,
    /** A receive that a WRITE with immediate used up. Its buffer is untouched. */
    RECEIVE_WRITE
}

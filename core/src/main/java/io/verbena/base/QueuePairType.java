package io.verbena.base;

/** The transport service of a queue pair. Later releases may add members. */
public enum QueuePairType {
    /** Reliable connection: supports every operation, and runs each exactly once and in order. */
    RC,
    /** Unreliable connection: supports SEND and WRITE, and may lose whole messages. */
    UC,
    /** Unreliable datagram: sends messages of one packet to any peer, and may lose them. */
    UD
}

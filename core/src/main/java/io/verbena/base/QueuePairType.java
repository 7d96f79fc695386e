package io.verbena.base;

/** The service that a queue pair gives. Later releases may add members. */
public enum QueuePairType {
    /** Reliable and connected: every operation, once and in order. */
    RC,
    /** Unreliable and connected: SEND and WRITE, of which whole messages may be lost. */
    UC,
    /** Unreliable datagrams of one packet, to any peer. */
    UD
}

package io.verbena.bench;

/**
 * One end of a polled connection that {@link LinkBenchmark} measures. A process has only one kind of link, so the JIT
 * compiler inlines these methods into the measured loops.
 */
abstract class Link {
    static final int MAX_MESSAGE_BYTES = 16 << 20;

    /** The size of every message of the current round. Both ends set it while no message is under way. */
    int size = Long.BYTES;

    /** The number of messages so far, which is also the sequence number of the next message. */
    long sent;

    long received;

    /** Sends one message, and polls for as long as there is no room for it. */
    abstract void send();

    /** Reads what has arrived, and counts each whole message in {@link #received}. */
    abstract void poll();

    /** Tells the leader's link when no measurement runs, so that its background threads can sleep. */
    void setResting(boolean isResting) {}
}

package io.verbena.cli.perf;

/** One end of a running test. In each round the leader's calls add up to the number that the follower was given. */
interface Workload extends AutoCloseable {
    String device();

    /** Does that many operations, and returns when they have arrived. This is what is timed. */
    void runClient(long operations);

    /** Ends the leader's round, off the clock. */
    default void endRound() {}

    /** Plays the other end for a whole round, and checks what it got. */
    void runServer(long operations);

    default long maxOperationsPerRound() {
        return Long.MAX_VALUE;
    }

    @Override
    void close();
}

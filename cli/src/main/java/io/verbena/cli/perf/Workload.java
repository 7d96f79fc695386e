package io.verbena.cli.perf;

/**
 * One end of a running test. In each round, the counts passed to {@link #runClient} add up to the count that the other
 * end passes to {@link #runServer}.
 */
interface Workload extends AutoCloseable {
    String device();

    /** Performs the operations, and returns when they have completed. This is the call that is timed. */
    void runClient(long operations);

    /** Ends the client's round. This call is not timed. */
    default void endRound() {}

    /** Serves a whole round, and checks the data that arrived. */
    void runServer(long operations);

    default long maxOperationsPerRound() {
        return Long.MAX_VALUE;
    }

    @Override
    void close();
}

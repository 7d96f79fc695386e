package io.verbena.spi;

/** A queue that takes receives. */
public interface ReceiveHandle {
    /** Posts the first {@code count} requests, for which there is room. They may be reused at once. */
    void postReceives(WorkRequest[] requests, int count);
}

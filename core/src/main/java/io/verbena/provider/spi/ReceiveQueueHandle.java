package io.verbena.provider.spi;

/** A queue that takes receives. It has room for all that is posted. */
public interface ReceiveQueueHandle {
    /** Posts the first {@code count} requests, which may be reused at once. */
    void postReceives(WorkRequest[] requests, int count);

    /** Posts a receive of one piece, or of none if the length is 0. */
    void postReceive(long tag, long address, long length, int key);
}

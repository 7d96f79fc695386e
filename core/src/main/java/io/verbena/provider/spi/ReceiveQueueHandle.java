package io.verbena.provider.spi;

/** A provider's receive queue. The verbs layer posts only receives that fit. */
public interface ReceiveQueueHandle {
    /** Posts the first {@code count} requests. The caller may then reuse the request objects. */
    void postReceives(WorkRequest[] requests, int count);

    /** Posts a receive with one buffer, or with no buffer if the length is 0. */
    void postReceive(long tag, long address, long length, int key);
}

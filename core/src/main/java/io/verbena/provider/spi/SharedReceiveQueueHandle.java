package io.verbena.provider.spi;

/** A provider's shared receive queue. */
public interface SharedReceiveQueueHandle extends ReceiveQueueHandle {
    void armLimit(int limit);

    int limit();

    void close();
}

package io.verbena.provider.spi;

/** A shared receive queue. */
public interface SharedReceiveHandle extends ReceiveHandle {
    void armLimit(int limit);

    int limit();

    void close();
}

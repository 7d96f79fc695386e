package io.verbena.provider.spi;

/** A provider's memory registration. Requests refer to the region's bytes by their addresses in this process. */
public interface RegionHandle {
    int localKey();

    int remoteKey();

    /** When this method returns, the device no longer accesses the memory through these keys. */
    void close();
}

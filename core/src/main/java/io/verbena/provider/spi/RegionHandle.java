package io.verbena.provider.spi;

/** A registration. Requests name its bytes by their addresses in this process. */
public interface RegionHandle {
    int localKey();

    int remoteKey();

    /** When this returns, the device has stopped touching the memory under these keys. */
    void close();
}

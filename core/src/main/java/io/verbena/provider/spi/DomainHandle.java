package io.verbena.provider.spi;

import io.verbena.base.Route;

/** A provider's protection domain. */
public interface DomainHandle {
    /**
     * Registers a range of {@code memory}, which stays valid until the registration is closed.
     *
     * @param ownsMemory whether the memory is released as soon as this registration is closed
     */
    RegionHandle register(NativeMemory memory, long offset, long length, int rights, boolean ownsMemory);

    QueuePairHandle newQueuePair(QueuePairSpec spec, Object owner);

    SharedReceiveQueueHandle newSharedReceiveQueue(int depth, int pieces, Object owner);

    ProviderAddressHandle newAddressHandle(Route route);

    WindowHandle newWindow();

    void close();
}

package io.verbena.soft;

import io.verbena.base.Route;
import io.verbena.spi.DomainHandle;
import io.verbena.spi.Memory;
import io.verbena.spi.QueuePairHandle;
import io.verbena.spi.QueuePairSpec;
import io.verbena.spi.RegionHandle;
import io.verbena.spi.RouteHandle;
import io.verbena.spi.SharedReceiveHandle;

/** A protection domain, which is a number that regions and queues must have in common. */
record SoftDomain(SoftDevice device, int number) implements DomainHandle {
    @Override
    public RegionHandle register(Memory memory, long offset, long length, int rights, boolean ownsMemory) {
        SoftRegion region;
        do
            region = new SoftRegion(
                    device, device.keys.next(), number, rights, memory.segment().asSlice(offset, length));
        while (region.key == 0 || !device.canUseKey(region.key) || !device.regions.add(region));
        region.onClose(device.publish(region, memory, ownsMemory));
        return region;
    }

    @Override
    public QueuePairHandle newQueuePair(QueuePairSpec spec, Object owner) {
        return device.addQueuePair(number, spec, owner);
    }

    @Override
    public SharedReceiveHandle newSharedReceiveQueue(int depth, int pieces, Object owner) {
        return new SharedReceives(number, depth, pieces, new EventRaiser(device.events, owner));
    }

    @Override
    public RouteHandle newAddressHandle(Route route) {
        return device.newRoute(route);
    }

    @Override
    public void close() {}
}

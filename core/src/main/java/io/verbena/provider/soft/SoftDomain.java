package io.verbena.provider.soft;

import io.verbena.base.Route;
import io.verbena.provider.spi.DomainHandle;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.PinnedBytes;
import io.verbena.provider.spi.ProviderAddressHandle;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.provider.spi.SharedReceiveQueueHandle;
import io.verbena.provider.spi.WindowHandle;

/** A protection domain. It is only a number, which a queue pair and the regions that it uses must have in common. */
record SoftDomain(SoftDevice device, int number) implements DomainHandle {
    @Override
    public RegionHandle register(NativeMemory memory, long offset, long length, int rights, boolean ownsMemory) {
        Runnable release = device.chargeCreation(
                "register memory", PinnedBytes.ofRegion(memory.segment().address() + offset, length));
        SoftRegion region;
        do
            region = new SoftRegion(
                    device, device.keys.next(), number, rights, memory.segment().asSlice(offset, length));
        while (region.key == 0 || !device.canUseKey(region.key) || !device.regions.add(region));
        region.onClose(device.publish(region, memory, ownsMemory), release);
        return region;
    }

    @Override
    public QueuePairHandle newQueuePair(QueuePairSpec spec, Object owner) {
        return device.addQueuePair(number, spec, owner);
    }

    @Override
    public SharedReceiveQueueHandle newSharedReceiveQueue(int depth, int pieces, Object owner) {
        Runnable release =
                device.chargeCreation("make a shared receive queue", PinnedBytes.ofSharedReceiveQueue(depth, pieces));
        return new SoftSharedReceiveQueue(number, depth, pieces, new AsyncEventEmitter(device.events, owner), release);
    }

    @Override
    public ProviderAddressHandle newAddressHandle(Route route) {
        device.onControlCall();
        return device.newRoute(route);
    }

    @Override
    public WindowHandle newWindow() {
        Runnable release = device.chargeCreation("make a memory window", 0);
        SoftWindow window;
        do window = new SoftWindow(device, number, device.keys.next());
        while (WindowHandle.indexOf(window.firstKey()) == 0 || !device.regions.add(window));
        window.onClose(release);
        return window;
    }

    @Override
    public void close() {}
}

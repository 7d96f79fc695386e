package io.verbena.provider.ibverbs;

import io.verbena.base.Capability;
import io.verbena.base.Route;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.DomainHandle;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.ProviderAddressHandle;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.provider.spi.SharedReceiveQueueHandle;
import io.verbena.provider.spi.WindowHandle;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Wraps an {@code ibv_pd}, and creates its regions, windows, queues and address handles. */
record IbverbsDomain(IbverbsDevice device, long pointer) implements DomainHandle {
    static final int WINDOW_TYPE_2 = 2;

    @Override
    public RegionHandle register(NativeMemory memory, long offset, long length, int rights, boolean ownsMemory) {
        MemorySegment segment = memory.segment().asSlice(offset, length);
        // A driver without windows may refuse their right.
        int granted =
                device.capabilities().contains(Capability.MEMORY_WINDOWS) ? rights : rights & ~AccessFlags.MW_BIND;
        long region;
        try {
            region = device.library.create("ibv_reg_mr", pointer, segment.address(), length, granted);
        } catch (SystemCallException failure) {
            throw IbverbsErrors.ofRegistration(device.name(), length, failure);
        }
        int localKey = LibIbverbs.intAt(region + StructLayouts.MemoryRegion.LOCAL_KEY);
        var registration = new Registration(
                device, region, segment, localKey, LibIbverbs.intAt(region + StructLayouts.MemoryRegion.REMOTE_KEY));
        device.regions.add(localKey, registration);
        return registration;
    }

    @Override
    public WindowHandle newWindow() {
        long created = allocateWindow(device.context, pointer);
        var window = new Window(device, created, LibIbverbs.intAt(created + StructLayouts.Window.KEY));
        device.windows.add(WindowHandle.indexOf(window.firstKey), window);
        return window;
    }

    static long allocateWindow(long context, long domain) {
        MemorySegment allocate = LibIbverbs.functionAt(context + StructLayouts.Context.ALLOCATE_WINDOW);
        return LibIbverbs.created("ibv_alloc_mw", LibIbverbs.call(allocate, domain, WINDOW_TYPE_2, 0, 0, 0, 0));
    }

    /** This fails only once the device has been removed, which has ended all access too. */
    static void freeWindow(long context, long window) {
        LibIbverbs.call(LibIbverbs.functionAt(context + StructLayouts.Context.FREE_WINDOW), window, 0, 0, 0, 0, 0);
    }

    @Override
    public QueuePairHandle newQueuePair(QueuePairSpec spec, Object owner) {
        return new IbverbsQueuePair(this, spec, owner);
    }

    @Override
    public SharedReceiveQueueHandle newSharedReceiveQueue(int depth, int pieces, Object owner) {
        return new IbverbsSharedReceiveQueue(this, depth, pieces, owner);
    }

    @Override
    public ProviderAddressHandle newAddressHandle(Route route) {
        try {
            return new AddressHandle(device, createAddressHandle(device.library, pointer, route));
        } catch (SystemCallException failure) {
            throw IbverbsErrors.ofRoute(device.name(), route, failure);
        }
    }

    static long createAddressHandle(LibIbverbs library, long domain, Route route) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = arena.allocate(StructLayouts.AddressAttributes.SIZE, 8);
            AttributeCodec.write(route, attributes);
            return library.create("ibv_create_ah", domain, attributes.address(), 0, 0);
        }
    }

    @Override
    public void close() {
        device.library.destroy("ibv_dealloc_pd", pointer);
    }

    record Registration(IbverbsDevice device, long pointer, MemorySegment segment, int localKey, int remoteKey)
            implements RegionHandle {
        /** Throws if deregistration fails, because the NIC may still access the memory, which must not be freed. */
        @Override
        public void close() {
            synchronized (device.bindLock) {
                device.regions.remove(localKey);
            }
            device.library.run("ibv_dereg_mr", pointer, 0, 0, 0);
        }
    }

    /** Wraps an {@code ibv_mw}. */
    record Window(IbverbsDevice device, long pointer, int firstKey) implements WindowHandle {
        @Override
        public void close() {
            synchronized (device.bindLock) {
                device.windows.remove(WindowHandle.indexOf(firstKey));
            }
            freeWindow(device.context, pointer);
        }
    }

    /** Wraps an {@code ibv_ah}. A post reads the pointer under its queue pair's lock, so closing awaits those locks. */
    static final class AddressHandle implements ProviderAddressHandle {
        private final IbverbsDevice device;
        private volatile long pointer;

        private AddressHandle(IbverbsDevice device, long pointer) {
            this.device = device;
            this.pointer = pointer;
        }

        /** Returns the native pointer, or 0 once the handle is closed. */
        long pointer() {
            return pointer;
        }

        @Override
        public void close() {
            long closing = pointer;
            pointer = 0;
            device.udQueuePairs.forEach(IbverbsQueuePair::awaitPost);
            device.library.destroy("ibv_destroy_ah", closing);
        }
    }
}

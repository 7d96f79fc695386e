package io.verbena.provider.ibverbs;

import io.verbena.base.Route;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.spi.DomainHandle;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.ProviderAddressHandle;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.provider.spi.SharedReceiveQueueHandle;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Wraps an {@code ibv_pd}, and creates its regions, queues and address handles. */
record IbverbsDomain(IbverbsDevice device, long pointer) implements DomainHandle {
    @Override
    public RegionHandle register(NativeMemory memory, long offset, long length, int rights, boolean ownsMemory) {
        MemorySegment segment = memory.segment().asSlice(offset, length);
        long region;
        try {
            region = device.library.create("ibv_reg_mr", pointer, segment.address(), length, rights);
        } catch (SystemCallException failure) {
            throw IbverbsErrors.ofRegistration(device.name(), length, failure);
        }
        int localKey = LibIbverbs.intAt(region + StructLayouts.MemoryRegion.LOCAL_KEY);
        device.regions.add(localKey, segment);
        return new Registration(
                device, region, localKey, LibIbverbs.intAt(region + StructLayouts.MemoryRegion.REMOTE_KEY));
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
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = arena.allocate(StructLayouts.AddressAttributes.SIZE, 8);
            AttributeCodec.write(route, attributes);
            return new AddressHandle(
                    device, device.library.create("ibv_create_ah", pointer, attributes.address(), 0, 0));
        } catch (SystemCallException failure) {
            throw IbverbsErrors.ofRoute(device.name(), route, failure);
        }
    }

    @Override
    public void close() {
        device.library.destroy("ibv_dealloc_pd", pointer);
    }

    private record Registration(IbverbsDevice device, long pointer, int localKey, int remoteKey)
            implements RegionHandle {
        /** Throws if deregistration fails, because the NIC may still access the memory, which must not be freed. */
        @Override
        public void close() {
            device.library.run("ibv_dereg_mr", pointer, 0, 0, 0);
            device.regions.remove(localKey);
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

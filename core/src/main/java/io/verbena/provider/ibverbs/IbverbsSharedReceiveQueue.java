package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.ibverbs.StructLayouts.SrqAttributes;
import io.verbena.provider.ibverbs.StructLayouts.SrqInit;
import io.verbena.provider.spi.PinnedBytes;
import io.verbena.provider.spi.SharedReceiveQueueHandle;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Wraps an {@code ibv_srq}. */
final class IbverbsSharedReceiveQueue implements SharedReceiveQueueHandle {
    private static final int LIMIT_BIT = 2;

    final long pointer;

    private final MemorySegment attributes = Arena.ofAuto().allocate(SrqAttributes.SIZE, 4);
    private final IbverbsDevice device;
    private final ReceiveRequestList receives;

    IbverbsSharedReceiveQueue(IbverbsDomain domain, int depth, int pieces, Object owner) {
        device = domain.device();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment init = arena.allocate(SrqInit.SIZE, 8);
            init.set(JAVA_INT, SrqInit.DEPTH, depth);
            init.set(JAVA_INT, SrqInit.PIECES, pieces);
            pointer = device.library.create("ibv_create_srq", domain.pointer(), init.address(), 0, 0);
        } catch (SystemCallException failure) {
            throw IbverbsErrors.ofQueue(
                    device.name(), "shared receive queues", PinnedBytes.ofSharedReceiveQueue(depth, pieces), failure);
        }
        receives = new ReceiveRequestList(
                LibIbverbs.functionAt(device.context + StructLayouts.Context.POST_SHARED_RECEIVE), pointer, pieces);
        device.owners.add(pointer, owner);
    }

    @Override
    public void postReceives(WorkRequest[] requests, int count) {
        receives.postReceives(requests, count);
    }

    @Override
    public void postReceive(long tag, long address, long length, int key) {
        receives.postReceive(tag, address, length, key);
    }

    @Override
    public void armLimit(int limit) {
        attributes.set(JAVA_INT, SrqAttributes.LIMIT, limit);
        device.library.run("ibv_modify_srq", pointer, attributes.address(), LIMIT_BIT, 0);
    }

    @Override
    public int limit() {
        device.library.run("ibv_query_srq", pointer, attributes.address(), 0, 0);
        return attributes.get(JAVA_INT, SrqAttributes.LIMIT);
    }

    @Override
    public void close() {
        receives.detach();
        device.library.destroy("ibv_destroy_srq", pointer);
        device.owners.remove(pointer);
    }
}

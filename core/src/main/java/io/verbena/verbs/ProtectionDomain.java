package io.verbena.verbs;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.PagePlacement;
import io.verbena.internal.util.Threads;
import io.verbena.provider.spi.DomainHandle;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.SystemErrors;
import io.verbena.verbs.OpenResources.Kind;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A group of memory regions and queue pairs ({@code ibv_pd}). A queue pair, and its peer, can access only the regions
 * of the queue pair's own domain. Thread-safe.
 */
public final class ProtectionDomain implements AutoCloseable {
    final Device device;
    final OpenResources.Entry entry;
    final DomainHandle handle;

    ProtectionDomain(Device device, OpenResources.Entry entry) {
        this.device = device;
        this.entry = entry;
        this.handle = device.handle.newDomain();
    }

    public Device device() {
        return device;
    }

    /**
     * Allocates zero-filled memory and registers it. Closing the region frees the memory. On every device, this is the
     * fastest kind of memory.
     */
    public Region allocate(long bytes, Access... access) {
        return allocate(bytes, AllocationOptions.defaults(), access);
    }

    public Region allocate(long bytes, AllocationOptions options, Access... access) {
        return registerNewMemory(bytes, access, () -> {
            try {
                return applyPlacement(device.handle.allocate(bytes), options);
            } catch (OutOfMemoryError failure) {
                throw new RdmaException(
                        RdmaException.Kind.EXHAUSTED,
                        "Cannot allocate %d bytes: the system is out of memory. Ask for less.".formatted(bytes),
                        failure);
            }
        });
    }

    private NativeMemory applyPlacement(NativeMemory memory, AllocationOptions options) {
        if (!Linux.IS_SUPPORTED) return memory;
        if (options.hugePages()) PagePlacement.preferHugePages(memory.segment());
        OptionalInt node = options.numaNode().isPresent() ? options.numaNode() : device.numaNode();
        node.ifPresent(number -> PagePlacement.preferNode(memory.segment(), number));
        return memory;
    }

    /**
     * Registers the caller's native memory, so that the device can access it. Until the region is closed, closing the
     * segment's arena throws {@link IllegalStateException}. This protection costs one parked thread for each closeable
     * arena.
     *
     * @throws IllegalArgumentException for a heap or confined segment, or for write access to a read-only segment
     */
    public Region register(MemorySegment segment, Access... access) {
        if (!segment.isNative()) {
            throw new IllegalArgumentException("Heap memory moves, so it cannot be registered. Use allocate, or a"
                    + " segment from Arena.ofShared() or a direct buffer.");
        }
        if (Threads.isConfined(segment)) {
            throw new IllegalArgumentException("A confined segment can be freed under the device, so it cannot be"
                    + " registered. Use Arena.ofShared(), or allocate.");
        }
        return registerNewMemory(
                segment.byteSize(), access, () -> NativeMemory.borrowed(segment, device.arenaHolds.hold(segment)));
    }

    /**
     * Registers memory by its raw address. This is the only unsafe method of the verbs API: unless the memory stays
     * valid until the region is closed, the JVM may crash or other data may be overwritten.
     */
    public Region registerUnchecked(long address, long bytes, Access... access) {
        return registerNewMemory(
                bytes,
                access,
                () -> NativeMemory.borrowed(MemorySegment.ofAddress(address).reinterpret(bytes), () -> {}));
    }

    /**
     * Registers a slice of a region under new keys, so that closing the slice revokes access to it alone. The region
     * may belong to any domain or device. Closing the region that first registered the memory closes all of its slices.
     */
    public Region register(Region region, long offset, long bytes, Access... access) {
        region.entry.checkOpen();
        Objects.checkFromIndexSize(offset, bytes, region.size());
        return region.regionMemory.register(this, region.offsetInMemory + offset, bytes, checkedAccess(bytes, access));
    }

    private Region registerNewMemory(long bytes, Access[] access, Supplier<NativeMemory> source) {
        entry.checkOpen();
        Set<Access> rights = checkedAccess(bytes, access);
        NativeMemory memory = SystemErrors.attempt("allocate " + bytes + " bytes on " + device.name(), source);
        try {
            return new RegionMemory(memory).register(this, 0, bytes, rights);
        } catch (RuntimeException failure) {
            memory.release();
            throw failure;
        }
    }

    private Set<Access> checkedAccess(long bytes, Access[] access) {
        device.checkLimit("A region's size", bytes, 1, Limit.REGION_BYTES);
        Set<Access> rights = EnumSet.noneOf(Access.class);
        Collections.addAll(rights, access);
        if (!rights.contains(Access.LOCAL_WRITE)
                && (rights.contains(Access.REMOTE_WRITE) || rights.contains(Access.REMOTE_ATOMIC))) {
            throw new IllegalArgumentException(
                    "REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE. Add it to " + rights + ".");
        }
        if (rights.contains(Access.REMOTE_ATOMIC)) device.require(Capability.ATOMICS);
        return Collections.unmodifiableSet(rights);
    }

    public RcQueuePair newRcQueuePair(CompletionQueue completions, QueuePairOptions options) {
        return newRcQueuePair(completions, completions, options);
    }

    public RcQueuePair newRcQueuePair(CompletionQueue sends, CompletionQueue receives, QueuePairOptions options) {
        return newQueuePair(sends, receives, options, RcQueuePair::new);
    }

    public UcQueuePair newUcQueuePair(CompletionQueue completions, QueuePairOptions options) {
        return newUcQueuePair(completions, completions, options);
    }

    public UcQueuePair newUcQueuePair(CompletionQueue sends, CompletionQueue receives, QueuePairOptions options) {
        device.require(Capability.UC_QUEUE_PAIRS);
        return newQueuePair(sends, receives, options, UcQueuePair::new);
    }

    public UdQueuePair newUdQueuePair(CompletionQueue completions, QueuePairOptions options) {
        return newUdQueuePair(completions, completions, options);
    }

    public UdQueuePair newUdQueuePair(CompletionQueue sends, CompletionQueue receives, QueuePairOptions options) {
        device.require(Capability.UD_QUEUE_PAIRS);
        return newQueuePair(sends, receives, options, UdQueuePair::new);
    }

    private <T extends QueuePair> T newQueuePair(
            CompletionQueue sends,
            CompletionQueue receives,
            QueuePairOptions options,
            Function<QueuePair.Dependencies, T> constructor) {
        device.checkLimit("sendDepth", options.sendDepth(), 1, Limit.QUEUE_DEPTH);
        device.checkLimit("receiveDepth", options.receiveDepth(), 0, Limit.QUEUE_DEPTH);
        device.checkLimit("sendPieces", options.sendPieces(), 1, Limit.PIECES);
        device.checkLimit("receivePieces", options.receivePieces(), 1, Limit.PIECES);
        List<OpenResources.Entry> uses = new ArrayList<>(List.of(entry, sends.entry, receives.entry));
        options.sharedReceiveQueue().ifPresent(shared -> uses.add(shared.entry));
        return device.resources.create(
                Kind.QUEUE_PAIR,
                uses,
                created -> constructor.apply(new QueuePair.Dependencies(this, created, sends, receives, options)));
    }

    /** Creates a shared receive queue for {@code depth} receives, each with up to {@code pieces} buffers. */
    public SharedReceiveQueue newSharedReceiveQueue(int depth, int pieces) {
        device.require(Capability.SHARED_RECEIVE_QUEUES);
        device.checkLimit("A shared receive queue's depth", depth, 1, Limit.SHARED_RECEIVE_QUEUE_DEPTH);
        device.checkLimit("A shared receive queue's pieces", pieces, 1, Limit.SHARED_RECEIVE_QUEUE_PIECES);
        return device.resources.create(
                Kind.SHARED_RECEIVE_QUEUE,
                List.of(entry),
                created -> new SharedReceiveQueue(this, created, depth, pieces));
    }

    /** Creates a memory window that is not bound yet. On a NIC this takes a system call, so keep windows for reuse. */
    public MemoryWindow newMemoryWindow() {
        device.require(Capability.MEMORY_WINDOWS);
        return device.resources.create(Kind.WINDOW, List.of(entry), created -> new MemoryWindow(this, created));
    }

    /** On a RoCE NIC this blocks for a second, and then throws, if the peer does not answer ARP. */
    public AddressHandle newAddressHandle(Route route) {
        RouteResolver.check(device, route);
        return device.resources.create(
                Kind.ADDRESS_HANDLE, List.of(entry), created -> new AddressHandle(this, created, route));
    }

    /** Throws {@link IllegalStateException}, and leaves the domain usable, if an object created from it is open. */
    @Override
    public void close() {
        entry.close(handle::close);
    }
}

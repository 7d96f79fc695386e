package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Capability;
import io.verbena.base.Counters;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.base.Port;
import io.verbena.base.Route;
import io.verbena.internal.util.LongMap;
import io.verbena.provider.ibverbs.StructLayouts.DeviceAttributes;
import io.verbena.provider.ibverbs.StructLayouts.ExtendedContext;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.provider.spi.ConnectionManagerHandle;
import io.verbena.provider.spi.DeviceEvent;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.DomainHandle;
import io.verbena.provider.spi.EventSource;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.NeighbourCache;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.random.RandomGenerator;

/** Wraps an open {@code ibv_context}. */
final class IbverbsDevice implements DeviceHandle {
    private static final long MAX_MESSAGE_BYTES = 1L << 31;
    /** The verbs layer numbers a queue's requests in 24 bits. */
    private static final int MAX_DEPTH = 1 << 22;

    /** The device flags of memory windows of type 2A and 2B. */
    static final int TYPE_2_WINDOWS = 3 << 23;

    static final int IWARP_TRANSPORT = 1;

    private static final int MICROSOFT = 0x1414;
    private static final int SOFT_ROCE = 0xFF_FFFF;

    final LibIbverbs library;
    final DriverFeatures features;
    final long context;
    /** The verbs object of each native queue, by the queue's pointer. */
    final LongMap<Object> owners = new LongMap<>();

    final LongMap<IbverbsCompletionQueue> completionQueues = new LongMap<>();
    /** The open queue pairs, by queue pair number. */
    final LongMap<IbverbsQueuePair> queuePairs = new LongMap<>();
    /** The regions, by local key. */
    final LongMap<IbverbsDomain.Registration> regions = new LongMap<>();

    /** The memory windows, by the index in their keys. */
    final LongMap<IbverbsDomain.Window> windows = new LongMap<>();

    /** A driver reads the structs of a window and its region while it posts a bind, so they leave their maps under this lock. */
    final Object bindLock = new Object();

    final Set<IbverbsQueuePair> udQueuePairs = ConcurrentHashMap.newKeySet();

    private final MemorySegment attributes = Arena.ofAuto().allocate(DeviceAttributes.SIZE, 8);
    private final RandomGenerator random = new SecureRandom();
    private final String name;
    private final boolean isIwarp;
    private final PortQueries ports;
    private final long maxMessageBytes;
    private final Set<Capability> capabilities;
    private final EventSource<DeviceEvent> events;
    private final long maxLockedBytes = SysFs.lockedMemoryLimit().orElse(Long.MAX_VALUE);
    private final NeighbourResolver resolver = new NeighbourResolver(this);
    private final NeighbourCache neighbours = new NeighbourCache(System::nanoTime, resolver);

    private IbverbsDevice(LibIbverbs library, String name, long context) {
        this.library = library;
        this.name = name;
        this.context = context;
        isIwarp = LibIbverbs.intAt(
                        LibIbverbs.longAt(context + StructLayouts.Context.DEVICE) + StructLayouts.Device.TRANSPORT)
                == IWARP_TRANSPORT;
        features = DriverFeatures.probe(library, name, context);
        boolean hasExtended = extension(ExtendedContext.QUERY_DEVICE)
                .filter(query ->
                        (int) LibIbverbs.call(query, context, 0, attributes.address(), DeviceAttributes.SIZE, 0, 0)
                                == 0)
                .isPresent();
        if (!hasExtended)
            library.run("ibv_query_device", context, attributes.fill((byte) 0).address(), 0, 0);
        ports = new PortQueries(
                library, name, context, isIwarp, Byte.toUnsignedInt(attributes.get(JAVA_BYTE, DeviceAttributes.PORTS)));
        maxMessageBytes = Math.min(ports.maxMessageBytes(), MAX_MESSAGE_BYTES);
        events = new IbverbsEventSource.AsyncEvents(this, context);
        capabilities = Collections.unmodifiableSet(findCapabilities());
    }

    /** Takes ownership of the context, and closes it if the device cannot be set up. */
    static DeviceHandle adopt(LibIbverbs library, String name, long context) {
        try {
            return new IbverbsDevice(library, name, context);
        } catch (RuntimeException failure) {
            library.destroy("ibv_close_device", context);
            throw failure;
        }
    }

    /** Looks up a function in the {@code verbs_context} before the context. An older driver's struct may lack it. */
    Optional<MemorySegment> extension(long offset) {
        if (LibIbverbs.longAt(context + StructLayouts.Context.ABI_COMPAT) != -1) return Optional.empty();
        long start = context - ExtendedContext.CONTEXT;
        long needed = ExtendedContext.CONTEXT - offset + StructLayouts.Context.ABI_COMPAT + Long.BYTES;
        if (LibIbverbs.longAt(start + ExtendedContext.OWN_SIZE) < needed) return Optional.empty();
        return Optional.of(LibIbverbs.functionAt(start + offset)).filter(function -> function.address() != 0);
    }

    private Set<Capability> findCapabilities() {
        Set<Capability> found = EnumSet.noneOf(Capability.class);
        if (attributes.get(JAVA_INT, DeviceAttributes.ATOMICS) != 0) found.add(Capability.ATOMICS);
        if (limit(Limit.SHARED_RECEIVE_QUEUES) > 0) found.add(Capability.SHARED_RECEIVE_QUEUES);
        if (timestampMask() != 0
                && timestampHertz() != 0
                && extension(ExtendedContext.CREATE_CQ).isPresent()) {
            found.add(Capability.COMPLETION_TIMESTAMPS);
        }
        if ((attributes.get(JAVA_INT, DeviceAttributes.FLAGS) & TYPE_2_WINDOWS) != 0
                && features.hasWindows()
                && !isMana()) found.add(Capability.MEMORY_WINDOWS);
        if (!isIwarp) found.add(Capability.CONNECT_BY_ADDRESS);
        if (features.hasUc()) found.add(Capability.UC_QUEUE_PAIRS);
        if (features.hasUd()) found.add(Capability.UD_QUEUE_PAIRS);
        if (features.hasSqd()) found.add(Capability.SEND_QUEUE_DRAIN);
        return found;
    }

    /**
     * Azure's mana cannot query a queue pair or bind a window, ignores the inline flag, and refuses the requests that other drivers
     * flush. Older kernels leave its vendor id unset.
     */
    boolean isMana() {
        return !features.canQuery() || attributes.get(JAVA_INT, DeviceAttributes.VENDOR) == MICROSOFT;
    }

    boolean isSoftRoce() {
        return attributes.get(JAVA_INT, DeviceAttributes.VENDOR) == SOFT_ROCE;
    }

    /** Soft-RoCE compares a request only with the range of the window's region. */
    @Override
    public boolean checksWindowBounds() {
        return !isSoftRoce();
    }

    long timestampMask() {
        return attributes.get(JAVA_LONG, DeviceAttributes.TIMESTAMP_MASK);
    }

    long timestampHertz() {
        return 1000 * attributes.get(JAVA_LONG, DeviceAttributes.CLOCK_KILOHERTZ);
    }

    /** Other drivers can be asked whether a queue pair has failed. */
    void reportFailure(long pointer) {
        IbverbsQueuePair pair = isMana() ? queuePairs.get(LibIbverbs.intAt(pointer + StructLayouts.Qp.NUMBER)) : null;
        if (pair != null) pair.onFailure();
    }

    void reportOverrun(long pointer) {
        IbverbsCompletionQueue queue = completionQueues.get(pointer);
        if (queue != null) queue.onOverrun();
    }

    @Override
    public long limit(Limit limit) {
        return switch (limit) {
            case PROTECTION_DOMAINS -> count(DeviceAttributes.MAX_DOMAINS);
            case REGIONS -> count(DeviceAttributes.MAX_REGIONS);
            case REGION_BYTES -> {
                long bytes = attributes.get(JAVA_LONG, DeviceAttributes.MAX_REGION_BYTES);
                yield bytes < 0 ? Long.MAX_VALUE : bytes;
            }
            case MESSAGE_BYTES -> maxMessageBytes;
            case COMPLETION_QUEUES -> count(DeviceAttributes.MAX_CQS);
            case COMPLETION_QUEUE_CAPACITY -> count(DeviceAttributes.MAX_CQ_CAPACITY);
            case QUEUE_PAIRS -> count(DeviceAttributes.MAX_QUEUE_PAIRS);
            case QUEUE_DEPTH -> Math.min(count(DeviceAttributes.MAX_QUEUE_DEPTH), MAX_DEPTH);
            case PIECES -> count(DeviceAttributes.MAX_PIECES);
            case READ_PIECES -> Math.max(1, count(DeviceAttributes.MAX_READ_PIECES));
            case MEMORY_WINDOWS -> count(DeviceAttributes.MAX_WINDOWS);
            case LOCKED_BYTES -> maxLockedBytes;
            case REQUESTER_READ_DEPTH -> count(DeviceAttributes.MAX_REQUESTER_READS);
            case RESPONDER_READ_DEPTH -> count(DeviceAttributes.MAX_RESPONDER_READS);
            case SHARED_RECEIVE_QUEUES -> count(DeviceAttributes.MAX_SRQS);
            case SHARED_RECEIVE_QUEUE_DEPTH -> Math.min(count(DeviceAttributes.MAX_SRQ_DEPTH), MAX_DEPTH);
            case SHARED_RECEIVE_QUEUE_PIECES -> count(DeviceAttributes.MAX_SRQ_PIECES);
            case ADDRESS_HANDLES -> {
                long handles = count(DeviceAttributes.MAX_ADDRESS_HANDLES);
                yield handles == 0 ? Integer.MAX_VALUE : handles; // Some drivers leave the limit unset.
            }
            case PARTITION_KEYS -> Math.max(1, attributes.get(JAVA_CHAR, DeviceAttributes.MAX_PARTITION_KEYS));
        };
    }

    private long count(long offset) {
        return Integer.toUnsignedLong(attributes.get(JAVA_INT, offset));
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public Set<Capability> capabilities() {
        return capabilities;
    }

    @Override
    public OptionalInt numaNode() {
        return SysFs.numaNode(name);
    }

    @Override
    public List<Port> ports() {
        return ports.query();
    }

    @Override
    public Counters counters() {
        return SysFs.counters(name);
    }

    @Override
    public RandomGenerator random() {
        return random;
    }

    @Override
    public Poller newPoller() {
        return Poller.open();
    }

    @Override
    public EventSource<DeviceEvent> events() {
        return events;
    }

    @Override
    public NativeMemory allocate(long bytes) {
        return NativeMemory.allocatePrivate(bytes);
    }

    @Override
    public boolean tryResolve(Route route, Runnable onDone) {
        return isIwarp || neighbours.tryResolve(route, onDone);
    }

    @Override
    public ConnectionManagerHandle newConnectionManager() {
        return new RdmacmManager(this);
    }

    @Override
    public DomainHandle newDomain() {
        return new IbverbsDomain(this, library.create("ibv_alloc_pd", context, 0, 0, 0));
    }

    @Override
    public EventSource<Object> newChannel() {
        return new IbverbsEventSource.CompletionEvents(
                this, library.create("ibv_create_comp_channel", context, 0, 0, 0));
    }

    @Override
    public CompletionQueueHandle newCompletionQueue(
            int capacity, EventSource<Object> channel, boolean timed, Object owner) {
        return new IbverbsCompletionQueue(this, capacity, (IbverbsEventSource.CompletionEvents) channel, timed, owner);
    }

    @Override
    public void close() {
        resolver.close();
        library.destroy("ibv_close_device", context);
    }
}

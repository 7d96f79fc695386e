package io.verbena.provider.soft;

import io.verbena.base.Capability;
import io.verbena.base.Counters;
import io.verbena.base.EventType;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.base.Route;
import io.verbena.internal.util.LongMap;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.provider.spi.DeviceEvent;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.DomainHandle;
import io.verbena.provider.spi.EventSource;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.ProviderAddressHandle;
import io.verbena.provider.spi.QueuePairSpec;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The base of the software devices. It owns their regions, queue pairs, workers, events and counters. */
public abstract class SoftDevice implements DeviceHandle {
    public static final int MAX_REGIONS = 1 << 16;
    public static final int MAX_COMPLETION_QUEUES = 1 << 14;
    public static final long MAX_MESSAGE_BYTES = 1L << 31;

    private static final int MAX_INLINE_BYTES = 1024;
    private static final Set<Capability> ALL_CAPABILITIES =
            Collections.unmodifiableSet(EnumSet.allOf(Capability.class));

    /** Numbers 0 and 1 are the management queue pairs, and all ones means multicast. */
    private static final int FIRST_QUEUE_PAIR_NUMBER = 2;

    private static final int MULTICAST_NUMBER = 0xFF_FFFF;

    public final RegionTable regions = new RegionTable();
    public final DeviceCounters counterRegistry;

    final EventQueue<DeviceEvent> events = new EventQueue<>();

    private final Map<DeviceEvent, EventQueue<DeviceEvent>.Entry> portEvents = new HashMap<>();
    private final LongMap<SoftQueuePair> queuePairs = new LongMap<>();
    private final AtomicInteger lastDomain = new AtomicInteger();
    private final Runnable countTakeOver;
    final KeyGenerator keys;

    private final RandomGenerator random;
    private volatile Worker[] workers = {};

    protected SoftDevice(RandomGenerator random, DeviceCounters counterRegistry) {
        this.counterRegistry = counterRegistry;
        this.countTakeOver = counterRegistry.newCounter(
                        "service.take_overs",
                        "Times that the service thread took over from an owner that had stopped polling")
                ::incrementAndGet;
        this.random = random;
        this.keys = new KeyGenerator(random);
    }

    public abstract WorkerService service();

    /** Returns the worker that will drive a new completion queue. */
    protected abstract Worker acquireWorker();

    protected abstract void releaseWorker(Worker worker);

    protected abstract SoftQueuePair newQueuePair(SoftQueuePair.Arguments arguments);

    protected abstract ProviderAddressHandle newRoute(Route route);

    /** Returns the action to run, with no lock held, after a poll that found nothing, or null for no action. */
    protected @Nullable Runnable onEmptyPoll() {
        return null;
    }

    protected boolean canUseKey(int key) {
        return true;
    }

    /** Makes a new region known to peers, if the provider needs that. Returns the action that undoes this. */
    protected Runnable publish(SoftRegion region, NativeMemory memory, boolean ownsMemory) {
        return () -> {};
    }

    /** Lets a simulated device take the time of a call into the kernel. */
    protected void onControlCall() {}

    /**
     * Lets a simulated device charge for a new object, as a NIC would. Returns the action to run when the object closes.
     *
     * @param action completes the sentence "Cannot ..."
     */
    protected Runnable chargeCreation(String action, long pinnedBytes) {
        return () -> {};
    }

    protected int maxInlineBytes() {
        return MAX_INLINE_BYTES;
    }

    @Override
    public Set<Capability> capabilities() {
        return ALL_CAPABILITIES;
    }

    @Override
    public long limit(Limit limit) {
        return switch (limit) {
            case PROTECTION_DOMAINS, QUEUE_PAIRS, SHARED_RECEIVE_QUEUES, ADDRESS_HANDLES -> 1 << 16;
            case REGIONS, MEMORY_WINDOWS -> MAX_REGIONS;
            case LOCKED_BYTES -> Long.MAX_VALUE;
            case REGION_BYTES -> 1L << 46;
            case MESSAGE_BYTES -> MAX_MESSAGE_BYTES;
            case COMPLETION_QUEUES -> MAX_COMPLETION_QUEUES;
            case COMPLETION_QUEUE_CAPACITY -> 1 << 20;
            case QUEUE_DEPTH, SHARED_RECEIVE_QUEUE_DEPTH -> 1 << 15;
            case PIECES, READ_PIECES, SHARED_RECEIVE_QUEUE_PIECES -> 32;
            case REQUESTER_READ_DEPTH, RESPONDER_READ_DEPTH -> 128;
            case PARTITION_KEYS -> 1;
        };
    }

    @Override
    public final Counters counters() {
        return counterRegistry.view();
    }

    @Override
    public final RandomGenerator random() {
        return random;
    }

    @Override
    public Poller newPoller() {
        return Poller.open();
    }

    @Override
    public final EventSource<DeviceEvent> events() {
        return events;
    }

    protected final void raisePortEvent(EventType type, int port) {
        portEvents
                .computeIfAbsent(new DeviceEvent(type, null, port), events::newEntry)
                .raise();
    }

    @Override
    public final DomainHandle newDomain() {
        return new SoftDomain(this, lastDomain.incrementAndGet());
    }

    @Override
    public final EventSource<Object> newChannel() {
        return new EventQueue<>();
    }

    @Override
    public final CompletionQueueHandle newCompletionQueue(
            int capacity, EventSource<Object> channel, boolean timed, Object owner) {
        return new SoftCompletionQueue(this, capacity, ((EventQueue<Object>) channel).newEntry(owner), timed, owner);
    }

    final SoftQueuePair addQueuePair(int domain, QueuePairSpec spec, Object owner) {
        int number;
        do number = random.nextInt(FIRST_QUEUE_PAIR_NUMBER, MULTICAST_NUMBER);
        while (queuePairs.get(number) != null);
        SoftQueuePair pair = newQueuePair(new SoftQueuePair.Arguments(this, number, domain, spec, owner));
        queuePairs.add(number, pair);
        return pair;
    }

    final void removeQueuePair(int number) {
        queuePairs.remove(number);
    }

    public final @Nullable SoftQueuePair queuePair(int number) {
        return queuePairs.get(number);
    }

    public final List<SoftQueuePair> queuePairs() {
        return queuePairs.values();
    }

    protected final synchronized void addWorker(Worker worker) {
        Worker[] grown = Arrays.copyOf(workers, workers.length + 1);
        grown[grown.length - 1] = worker;
        workers = grown;
    }

    @SuppressWarnings("ReferenceEquality")
    protected final synchronized void removeWorker(Worker worker) {
        workers = Arrays.stream(workers).filter(other -> other != worker).toArray(Worker[]::new);
    }

    /** Returns the time until the workers must be served again. */
    final long serveWorkers(long now) {
        long delay = WorkerService.NEVER;
        for (Worker worker : workers) delay = Math.min(delay, worker.serve(now, countTakeOver));
        return delay;
    }

    /** Waits for all work in progress, so that memory withdrawn earlier is no longer in use. Hold no worker's lock. */
    public final void quiesce() {
        for (Worker worker : workers) worker.lock.awaitHolder();
    }

    /** Reschedules every worker after the service thread has thrown, because the failure may have lost a wake-up. */
    final void recover() {
        for (Worker worker : workers) worker.recover();
    }
}

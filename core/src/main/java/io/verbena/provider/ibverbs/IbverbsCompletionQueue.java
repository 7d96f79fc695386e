package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Status;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.ibverbs.StructLayouts.Wc;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.provider.spi.PinnedBytes;
import io.verbena.provider.spi.WorkCompletion;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** Wraps an {@code ibv_cq}. One downcall fetches many completions, unless the completions need timestamps. */
final class IbverbsCompletionQueue implements CompletionQueueHandle {
    static final int BATCH = 64;
    static final int RECEIVE_BY_WRITE = 129;

    /** Soft-RoCE passes on the kernel's own flag, which from any other driver means a good IP checksum. */
    private static final int KERNELS_INVALIDATED = 4;

    /** This system property forces the extended interface, so that tests can run it on a device without timestamps. */
    private static final String ALWAYS_EXTENDED = "verbena.ibverbs.extended";

    final long pointer;

    private final BiasedLock lock = new BiasedLock();
    private final MemorySegment fetched = Arena.ofAuto().allocate(BATCH * Wc.SIZE, 8);
    private final long[] timestamps = new long[BATCH];
    private final ArrayDeque<WorkCompletion> saved = new ArrayDeque<>();
    private final IbverbsDevice device;
    private final IbverbsEventSource.CompletionEvents events;
    private final Object owner;
    private final MemorySegment poll;
    private final MemorySegment requestNotify;
    private final @Nullable ExtendedCompletionQueue extended;
    private int next;
    private int count;
    private boolean closed;
    private volatile boolean overrun;
    private volatile boolean wasArmed;

    IbverbsCompletionQueue(
            IbverbsDevice device,
            int capacity,
            IbverbsEventSource.CompletionEvents events,
            boolean timed,
            Object owner) {
        this.device = device;
        this.events = events;
        this.owner = owner;
        long channel = events.pointer;
        try {
            extended = timed || Boolean.getBoolean(ALWAYS_EXTENDED)
                    ? ExtendedCompletionQueue.create(device, capacity, channel, timed)
                    : null;
            pointer = extended != null
                    ? extended.pointer
                    : device.library.create("ibv_create_cq", device.context, capacity, 0, channel);
        } catch (SystemCallException failure) {
            throw IbverbsErrors.ofQueue(
                    device.name(), "completion queues", PinnedBytes.ofCompletionQueue(capacity), failure);
        }
        poll = LibIbverbs.functionAt(device.context + StructLayouts.Context.POLL_CQ);
        requestNotify = LibIbverbs.functionAt(device.context + StructLayouts.Context.REQUEST_NOTIFY);
        device.owners.add(pointer, owner);
        device.completionQueues.add(pointer, this);
    }

    void onOverrun() {
        overrun = true;
    }

    @Override
    public int refill(int wanted) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (closed) return 0;
            if (next == count) fetch(Math.min(wanted, BATCH));
            return overrun ? OVERRUN : saved.size() + count - next;
        } finally {
            lock.unlock(ticket);
        }
    }

    private void fetch(int limit) {
        int result = extended != null
                ? extended.poll(limit, fetched, timestamps)
                : (int) LibIbverbs.callCritical(poll, pointer, limit, fetched.address());
        if (result < 0) overrun = true;
        next = 0;
        count = Math.max(result, 0);
    }

    @Override
    public boolean take(WorkCompletion target) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (closed || (saved.isEmpty() && next == count)) return false;
            if (saved.isEmpty()) read(next++, target);
            else target.copyFrom(saved.remove());
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    private void read(int index, WorkCompletion target) {
        long entry = index * Wc.SIZE;
        int status = fetched.get(JAVA_INT, entry + Wc.STATUS);
        int reported = fetched.get(JAVA_INT, entry + Wc.FLAGS);
        int flags =
                reported & (WorkCompletion.GLOBAL_ROUTE_HEADER | WorkCompletion.IMMEDIATE | WorkCompletion.INVALIDATED);
        if ((reported & KERNELS_INVALIDATED) != 0 && device.isSoftRoce()) flags |= WorkCompletion.INVALIDATED;
        int immediate = fetched.get(JAVA_INT, entry + Wc.IMMEDIATE);
        if (fetched.get(JAVA_INT, entry + Wc.OPCODE) == RECEIVE_BY_WRITE) flags |= WorkCompletion.BY_WRITE;
        target.tag = fetched.get(JAVA_LONG, entry + Wc.TAG);
        target.outcome = WorkCompletion.outcome(fetched.get(JAVA_INT, entry + Wc.QUEUE_PAIR), flags, status);
        target.message = WorkCompletion.message(
                Integer.toUnsignedLong(fetched.get(JAVA_INT, entry + Wc.LENGTH)),
                (flags & WorkCompletion.INVALIDATED) != 0 ? immediate : Integer.reverseBytes(immediate));
        target.source = status != 0
                ? fetched.get(JAVA_INT, entry + Wc.VENDOR_ERROR)
                : WorkCompletion.source(
                        fetched.get(JAVA_INT, entry + Wc.SOURCE_QUEUE_PAIR),
                        fetched.get(JAVA_CHAR, entry + Wc.SOURCE_LID),
                        fetched.get(JAVA_BYTE, entry + Wc.SERVICE_LEVEL) & 0xF);
        target.timestamp = timestamps[index];
        IbverbsQueuePair failed = status == 0 ? null : device.queuePairs.get(target.queuePair());
        if (failed != null) failed.onFailure();
    }

    /** Moves every completion from the native queue into this object, where the driver cannot purge them. */
    void drainAndSave() {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (closed) return;
            do {
                while (next < count) {
                    saved.add(new WorkCompletion());
                    read(next++, saved.getLast());
                }
                fetch(BATCH);
            } while (count > 0);
        } finally {
            lock.unlock(ticket);
        }
    }

    /** Flushes a request that the driver has refused. Call {@link #drainAndSave} first, to keep the order. */
    void addFlushed(long tag, int queuePair) {
        var completion = new WorkCompletion();
        completion.tag = tag;
        completion.outcome = WorkCompletion.outcome(queuePair, 0, Status.WR_FLUSH_ERR.code());
        BiasedLock.Ticket ticket = lock.lock();
        try {
            saved.add(completion);
        } finally {
            lock.unlock(ticket);
        }
        raiseEvent();
    }

    /** Wakes whoever waits for this queue, because it has completions that the NIC will not announce. */
    void raiseEvent() {
        if (!wasArmed) return;
        wasArmed = false;
        events.raise(owner);
    }

    @Override
    public void arm(boolean solicitedOnly) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            wasArmed = !closed;
            if (!closed) LibIbverbs.call(requestNotify, pointer, solicitedOnly ? 1 : 0, 0, 0, 0, 0);
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public long timestampHertz() {
        return device.timestampHertz();
    }

    @Override
    public long timestampMask() {
        return device.timestampMask();
    }

    @Override
    public void close() {
        BiasedLock.Ticket ticket = lock.lock();
        closed = true;
        wasArmed = false;
        lock.unlock(ticket);
        events.withdraw(owner);
        device.library.destroy("ibv_destroy_cq", pointer);
        device.owners.remove(pointer);
        device.completionQueues.remove(pointer);
    }
}

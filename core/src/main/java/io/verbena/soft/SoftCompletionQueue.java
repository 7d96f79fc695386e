package io.verbena.soft;

import io.verbena.base.EventType;
import io.verbena.spi.BiasedLock;
import io.verbena.spi.CompletionQueueHandle;
import io.verbena.spi.WorkCompletion;
import java.util.concurrent.atomic.AtomicInteger;

/** A ring of completions. Whoever holds the worker's lock adds to it, and the owner takes from it without the lock. */
final class SoftCompletionQueue implements CompletionQueueHandle {
    // An entry is four words: the tag; length and immediate; status, flags, queue pair; and a datagram's source.
    private static final int WORDS = 4;
    private static final int MIN_POLL_BUDGET = 16;

    private static final int DISARMED = 0;
    private static final int FOR_SOLICITED = 1;
    private static final int FOR_ANY = 2;

    final Worker worker;

    private final AtomicInteger added = new AtomicInteger();
    private final AtomicInteger taken = new AtomicInteger();
    private final SoftDevice device;
    private final Notices<Object>.Notice notice;
    private final EventRaiser events;
    private final long[] entries;
    private final long[] timestamps;
    private final int capacity;
    private final int mask;
    private int armed;
    private boolean overrun;
    private boolean closed;

    SoftCompletionQueue(SoftDevice device, int capacity, Notices<Object>.Notice notice, boolean timed, Object owner) {
        int slots = Integer.highestOneBit(2 * capacity - 1);
        this.device = device;
        this.capacity = capacity;
        this.mask = slots - 1;
        this.entries = new long[slots * WORDS];
        this.timestamps = new long[timed ? slots : 0];
        this.notice = notice;
        this.events = new EventRaiser(device.events, owner);
        this.worker = device.acquireWorker();
    }

    static long source(int queuePair, int lid, int serviceLevel) {
        return (long) queuePair << 32 | (long) lid << 8 | serviceLevel;
    }

    /** Returns false if the queue has overrun. Hold the worker's lock. */
    boolean add(
            long tag,
            int status,
            int queuePair,
            int flags,
            long length,
            int immediate,
            long source,
            boolean solicited) {
        int position = added.getPlain();
        if (overrun || position - taken.getAcquire() >= capacity) return refuse();
        int at = (position & mask) * WORDS;
        entries[at] = tag;
        entries[at + 1] = length << 32 | Integer.toUnsignedLong(immediate);
        entries[at + 2] = (long) queuePair << 32 | (long) flags << 8 | status;
        entries[at + 3] = source;
        if (timestamps.length > 0)
            timestamps[position & mask] = device.service().nanoTime();
        added.setRelease(position + 1);
        if (armed != DISARMED && (armed == FOR_ANY || solicited || status != 0)) fire();
        return true;
    }

    private boolean refuse() {
        if (!overrun) events.raise(EventType.CQ_ERR);
        overrun = true;
        if (armed != DISARMED) fire();
        return false;
    }

    private void fire() {
        armed = DISARMED;
        worker.onDisarmed();
        notice.raise();
    }

    @Override
    public int refill(int wanted) {
        BiasedLock.Ticket ticket = worker.lock.lock();
        try {
            if (closed) return 0;
            worker.poll(Math.max(wanted, MIN_POLL_BUDGET));
            return overrun ? OVERRUN : added.getPlain() - taken.getPlain();
        } finally {
            worker.lock.unlock(ticket);
        }
    }

    @Override
    public boolean take(WorkCompletion target) {
        int position = taken.getPlain();
        if (position - added.getAcquire() >= 0) return false;
        int at = (position & mask) * WORDS;
        target.tag = entries[at];
        target.length = entries[at + 1] >>> 32;
        target.immediate = (int) entries[at + 1];
        target.queuePair = (int) (entries[at + 2] >>> 32);
        target.flags = (int) entries[at + 2] >>> 8;
        target.status = (int) entries[at + 2] & 0xFF;
        target.sourceQueuePair = (int) (entries[at + 3] >>> 32);
        target.sourceLid = (int) entries[at + 3] >>> 8;
        target.serviceLevel = (int) entries[at + 3] & 0xFF;
        if (timestamps.length > 0) target.timestamp = timestamps[position & mask];
        taken.setRelease(position + 1);
        return true;
    }

    @Override
    public void arm(boolean solicitedOnly) {
        BiasedLock.Ticket ticket = worker.lock.lock();
        try {
            if (closed) return;
            int before = armed;
            armed = Math.max(armed, solicitedOnly ? FOR_SOLICITED : FOR_ANY);
            if (before == DISARMED) worker.onArmed();
        } finally {
            worker.lock.unlock(ticket);
        }
    }

    @Override
    public long timestampHertz() {
        return 1_000_000_000;
    }

    @Override
    public long timestampMask() {
        return -1;
    }

    @Override
    public void close() {
        BiasedLock.Ticket ticket = worker.lock.lock();
        try {
            closed = true;
            if (armed != DISARMED) worker.onDisarmed();
        } finally {
            worker.lock.unlock(ticket);
        }
        notice.withdraw();
        events.withdrawAll();
        device.releaseWorker(worker);
    }
}

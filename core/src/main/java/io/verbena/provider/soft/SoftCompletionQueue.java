package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.FieldHandles;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.provider.spi.PinnedBytes;
import io.verbena.provider.spi.WorkCompletion;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A ring of completions. Any holder of the worker's lock adds to the ring, and the owner takes from it without the
 * lock. The ring grows on demand, because users size a queue for the rare case that every request fails at once.
 */
final class SoftCompletionQueue implements CompletionQueueHandle {
    private static final VarHandle TAKEN = FieldHandles.handle(MethodHandles.lookup(), "taken", int.class);
    /** An entry is the first four words of a {@link WorkCompletion}. */
    private static final int WORDS = 4;

    private static final int INITIAL_SLOTS = 512;
    private static final int MIN_POLL_BUDGET = 16;

    private static final int DISARMED = 0;
    private static final int ARMED_FOR_SOLICITED = 1;
    private static final int ARMED_FOR_ANY = 2;

    final Worker worker;

    private final BiasedLock lock;
    private final SoftDevice device;
    private final EventQueue<Object>.Entry completionEvent;
    private final AsyncEventEmitter events;
    private final Runnable release;
    private final int capacity;
    private final @Nullable Runnable onEmptyPoll;
    private final boolean isTimed;
    private long[] entries;
    private long[] timestamps;
    private int mask;
    /** How many completions fit before the ring has to grow. */
    private int limit;

    // The ring as the owner last saw it under the lock. An outgrown ring is never written again, so it stays readable.
    private long[] visibleEntries;
    private long[] visibleTimestamps;
    private int visibleMask;

    private int added;
    /** The value of {@link #added} when the owner last held the lock. */
    private int visible;

    private int taken;
    private volatile int armed;
    private boolean overrun;
    private boolean closed;

    SoftCompletionQueue(
            SoftDevice device, int capacity, EventQueue<Object>.Entry completionEvent, boolean timed, Object owner) {
        int slots = Math.min(INITIAL_SLOTS, PowersOfTwo.atLeast(capacity));
        this.release = device.chargeCreation("make a completion queue", PinnedBytes.ofCompletionQueue(capacity));
        this.device = device;
        this.capacity = capacity;
        this.mask = slots - 1;
        this.entries = new long[slots * WORDS];
        this.timestamps = new long[timed ? slots : 0];
        this.limit = Math.min(slots, capacity);
        this.visibleEntries = entries;
        this.visibleTimestamps = timestamps;
        this.visibleMask = mask;
        this.isTimed = timed;
        this.onEmptyPoll = device.onEmptyPoll();
        this.completionEvent = completionEvent;
        this.events = new AsyncEventEmitter(device.events, owner);
        this.worker = device.acquireWorker();
        this.lock = worker.lock;
    }

    boolean hasRoom() {
        return !overrun && (added - (int) TAKEN.getAcquire(this) < limit || grow());
    }

    private boolean grow() {
        if (limit == capacity) return false;
        int slots = mask + 1;
        long[] grownEntries = doubled(entries);
        timestamps = doubled(timestamps);
        entries = grownEntries;
        mask = 2 * slots - 1;
        limit = Math.min(2 * slots, capacity);
        return true;
    }

    /** Repeats the ring twice, so that every position still finds its entry under the wider mask. */
    private static long[] doubled(long[] ring) {
        long[] grown = Arrays.copyOf(ring, 2 * ring.length);
        System.arraycopy(ring, 0, grown, ring.length, ring.length);
        return grown;
    }

    /** Returns false if the queue has overrun. The caller holds the worker's lock. */
    boolean add(long tag, long outcome, long message, long source, boolean solicited) {
        if (!hasRoom()) return reportOverrun();
        addWithRoom(tag, outcome, message, source, solicited);
        return true;
    }

    void addWithRoom(long tag, long outcome, long message, long source, boolean solicited) {
        long[] words = entries;
        int slot = added++ & mask;
        words[slot * WORDS] = tag;
        words[slot * WORDS + 1] = outcome;
        words[slot * WORDS + 2] = message;
        words[slot * WORDS + 3] = source;
        if (isTimed) timestamps[slot] = device.service().nanoTime();
        boolean hasFailed = (int) outcome != 0;
        if (armed != DISARMED && (armed == ARMED_FOR_ANY || solicited || hasFailed)) notifyChannel();
    }

    private boolean reportOverrun() {
        if (!overrun) events.raise(EventType.CQ_ERR);
        overrun = true;
        if (armed != DISARMED) notifyChannel();
        return false;
    }

    private void notifyChannel() {
        armed = DISARMED;
        worker.onDisarmed();
        completionEvent.raise();
    }

    @Override
    public int refill(int wanted) {
        int available = pollWorker(wanted);
        if (available != 0 || onEmptyPoll == null) return available;
        onEmptyPoll.run();
        return pollWorker(wanted);
    }

    private int pollWorker(int wanted) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (closed) return 0;
            // Restart an empty ring at slot 0, so that a deep but nearly empty queue touches only a few cache lines.
            if (added == taken && added != 0) added = visible = taken = 0;
            worker.poll(Math.max(wanted, MIN_POLL_BUDGET));
            int available = added - taken;
            if (available > 0) visible = added;
            if (visibleMask != mask) {
                visibleEntries = entries;
                visibleTimestamps = timestamps;
                visibleMask = mask;
            }
            return overrun ? OVERRUN : Math.max(0, available);
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public boolean take(WorkCompletion target) {
        int position = taken;
        if (position - visible >= 0) return false;
        long[] words = visibleEntries;
        int slot = position & visibleMask;
        target.tag = words[slot * WORDS];
        target.outcome = words[slot * WORDS + 1];
        target.message = words[slot * WORDS + 2];
        target.source = words[slot * WORDS + 3];
        if (isTimed) target.timestamp = visibleTimestamps[slot];
        TAKEN.setRelease(this, position + 1);
        return true;
    }

    @Override
    public void arm(boolean solicitedOnly) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (closed) return;
            int before = armed;
            armed = Math.max(armed, solicitedOnly ? ARMED_FOR_SOLICITED : ARMED_FOR_ANY);
            if (before == DISARMED) worker.onArmed();
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public boolean isArmedAndEmpty() {
        return armed == ARMED_FOR_ANY && added == taken;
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
        BiasedLock.Ticket ticket = lock.lock();
        try {
            closed = true;
            if (armed != DISARMED) worker.onDisarmed();
        } finally {
            lock.unlock(ticket);
        }
        completionEvent.withdraw();
        events.withdrawAll();
        device.releaseWorker(worker);
        release.run();
    }
}

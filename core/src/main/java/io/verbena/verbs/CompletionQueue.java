package io.verbena.verbs;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.provider.spi.WorkCompletion;
import java.time.Duration;

/**
 * Where requests end. Each queue's completions come in the order of its requests. One thread at a time.
 *
 * <p>There are three ways to wait: {@link #await}; {@link #join} to a poller that has other things to wait for; or, for
 * a queue made with a {@link CompletionChannel}, {@link #arm} and that channel.
 */
public final class CompletionQueue implements AutoCloseable {
    final OpenResources.Entry entry;
    final CompletionQueueHandle handle;

    private final Completion completion;
    private final Poller.Source waiter = this::prepareToSleep;
    private final RequestTagTable tagTable;
    private final EventWaiter<Object> events;
    private final boolean ownsEvents;
    private final int capacity;

    CompletionQueue(Device device, OpenResources.Entry entry, int capacity, CompletionQueueOptions options) {
        this.entry = entry;
        this.capacity = capacity;
        this.completion = new Completion(device.handle);
        this.tagTable = device.tagTable;
        this.ownsEvents = options.channel().isEmpty();
        this.events = options.channel()
                .map(channel -> channel.events)
                .orElseGet(() -> new EventWaiter<>("completion queue", device.handle.newChannel(), device.handle));
        try {
            this.handle = device.handle.newCompletionQueue(capacity, events.source, options.timestamps(), this);
        } catch (RuntimeException failure) {
            if (ownsEvents) events.close();
            throw failure;
        }
    }

    public int capacity() {
        return capacity;
    }

    /**
     * Hands up to {@code limit} completions to {@code handler}, without waiting or allocating.
     *
     * @return how many there were
     * @throws RdmaException if the queue has overrun
     */
    public int poll(CompletionHandler handler, int limit) {
        entry.checkOpen();
        if (limit <= 0) throw new IllegalArgumentException("The limit must be at least 1, not " + limit + ".");
        // Loaded now, these overlap the wait for a completion rather than follow it.
        CompletionQueueHandle queue = handle;
        Completion current = completion;
        WorkCompletion raw = current.raw;
        int waiting = queue.refill(limit);
        if (waiting == 0) return 0;
        if (waiting == CompletionQueueHandle.OVERRUN) throw overrun();
        int delivered = deliver(queue, current, raw, handler, limit);
        // Entries from before a reset are dropped, and must not make a queue with more behind them look empty.
        while (delivered == 0 && handle.refill(limit) > 0) delivered = deliver(queue, current, raw, handler, limit);
        return delivered;
    }

    private int deliver(
            CompletionQueueHandle queue, Completion current, WorkCompletion raw, CompletionHandler handler, int limit) {
        int delivered = 0;
        while (delivered < limit && queue.take(raw)) {
            long tag = raw.tag;
            OutstandingRequests outstanding = tagTable.find(tag);
            if (outstanding == null) continue;
            outstanding.retire(tag, current);
            delivered++;
            handler.onCompletion(current);
        }
        return delivered;
    }

    /** Like {@link #poll}, but sleeps until there is a completion. Returns 0 if none comes in time. */
    public int await(CompletionHandler handler, int limit, Duration timeout) throws InterruptedException {
        checkOwnsEvents();
        int delivered = poll(handler, limit);
        if (delivered > 0) return delivered;
        Poller poller = events.ownPoller(waiter);
        long nanos = Math.max(0, NANOSECONDS.convert(timeout));
        long start = poller.nanoTime();
        boolean inTime = true;
        while (delivered == 0 && inTime) {
            inTime = events.sleep(poller, nanos - (poller.nanoTime() - start));
            delivered = poll(handler, limit);
        }
        return delivered;
    }

    /** Has {@code poller} wake whenever {@link #poll} may have something. The polling thread does the waiting. */
    public Poller.Membership join(Poller poller) {
        checkOwnsEvents();
        return events.join(poller, waiter);
    }

    private long prepareToSleep() {
        if (!events.discardAll()) return 0;
        handle.arm(false);
        return handle.refill(1) != 0 ? 0 : Long.MAX_VALUE;
    }

    /** Asks for one event on the channel when the next completion is added. Those already here give none. */
    public void arm() {
        arm(false);
    }

    /** Like {@link #arm}, but only for a failure or a solicited receive. It does not narrow an earlier {@code arm}. */
    public void armSolicited() {
        arm(true);
    }

    private void arm(boolean solicitedOnly) {
        entry.checkOpen();
        if (ownsEvents) {
            throw new IllegalStateException("This completion queue has no channel to send an event to. Use await or"
                    + " join, or make it with CompletionQueueOptions.channel.");
        }
        handle.arm(solicitedOnly);
    }

    /** The time from one {@link Completion#timestamp} to a later one, allowing for one wrap of the device's clock. */
    public double nanosBetween(long earlier, long later) {
        return ((later - earlier) & handle.timestampMask()) * 1e9 / handle.timestampHertz();
    }

    private void checkOwnsEvents() {
        if (ownsEvents) return;
        throw new IllegalStateException("This completion queue's events go to a channel. Arm it, and wait on that.");
    }

    private RdmaException overrun() {
        return new RdmaException(
                RdmaException.Kind.FAILED,
                "The completion queue overran its capacity of %d and is unusable. Make one as large as all the queues that feed it."
                        .formatted(capacity));
    }

    /**
     * Also ends an {@link #await} on another thread, which then throws. Throws {@link IllegalStateException}, and stays
     * usable, while a queue pair uses it. Poll it empty first if it serves a {@link SharedReceiveQueue} that lives on: a
     * receive keeps its place there until its completion has been polled.
     */
    @Override
    public void close() {
        entry.close(() -> {
            handle.close();
            if (ownsEvents) events.close();
            else events.withdraw(this);
        });
    }

    @Override
    public String toString() {
        return "completion queue of " + capacity;
    }
}

package io.verbena.verbs;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.provider.spi.WorkCompletion;
import java.time.Duration;

/**
 * The queue on which a device reports finished requests ({@code ibv_cq}). The completions of one send or receive queue
 * arrive in the order of its requests. Only one thread at a time may use a completion queue.
 *
 * <p>{@link #poll} never blocks. There are three ways to sleep until a completion arrives: call {@link #await}; {@link
 * #join} a poller that also waits for other sources; or, if the queue was created with a {@link CompletionChannel},
 * call {@link #arm} and wait on that channel.
 */
public final class CompletionQueue implements AutoCloseable {
    final OpenResources.Entry entry;
    final CompletionQueueHandle handle;

    private final Completion completion;
    private final Poller.Source waiter = this::prepareToSleep;
    private final RequestTagTable tagTable;
    private final WindowTable windows;
    private final EventWaiter<Object> events;
    private final boolean ownsEvents;
    private final int capacity;

    CompletionQueue(Device device, OpenResources.Entry entry, int capacity, CompletionQueueOptions options) {
        this.entry = entry;
        this.capacity = capacity;
        this.completion = new Completion(device.handle);
        this.tagTable = device.tagTable;
        this.windows = device.windows;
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
     * Passes up to {@code limit} completions to {@code handler}, without waiting or allocating.
     *
     * @return the number of completions handled
     * @throws RdmaException if the queue has overrun its capacity
     */
    public int poll(CompletionHandler handler, int limit) {
        entry.checkOpen();
        if (limit <= 0) throw new IllegalArgumentException("The limit must be at least 1, not " + limit + ".");
        // Load the fields first, so that the loads overlap the wait for a completion instead of following it.
        CompletionQueueHandle queue = handle;
        Completion current = completion;
        WorkCompletion raw = current.raw;
        int waiting = queue.refill(limit);
        if (waiting == 0) return 0;
        if (waiting == CompletionQueueHandle.OVERRUN) throw overrun();
        int delivered = deliver(queue, current, raw, handler, limit);
        // Completions from before a reset are dropped. Refill, or a queue with valid ones behind them looks empty.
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
            if (raw.has(WorkCompletion.INVALIDATED) || current.isInvalidation()) onInvalidation(current);
            delivered++;
            handler.onCompletion(current);
        }
        return delivered;
    }

    private void onInvalidation(Completion completion) {
        if (completion.hasInvalidatedKey()) windows.onInvalidated(completion.invalidatedKey());
        else if (completion.isSuccess() && completion.isInvalidation())
            windows.onInvalidated(completion.keyOfInvalidation());
    }

    /** Like {@link #poll}, but sleeps until there is a completion. Returns 0 after the timeout. */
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

    /** Makes {@code poller} wake whenever {@link #poll} may find a completion. Wait on the thread that polls. */
    public Poller.Membership join(Poller poller) {
        checkOwnsEvents();
        return events.join(poller, waiter);
    }

    private long prepareToSleep() {
        if (!events.discardAll()) return 0;
        handle.arm(false);
        return handle.refill(1) != 0 ? 0 : Long.MAX_VALUE;
    }

    /**
     * Requests one event on the channel when the next completion arrives. Completions already queued cause no event.
     */
    public void arm() {
        arm(false);
    }

    /**
     * Like {@link #arm}, but only a failure or a message sent with {@link SendFlags#SOLICITED} causes the event. An
     * earlier {@code arm} stays in effect.
     */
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

    /** Returns the time between two {@link Completion#timestamp}s, allowing for one wrap of the device's clock. */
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
     * Closes the queue. An {@link #await} on another thread then throws. If the queue serves a {@link
     * SharedReceiveQueue} that stays open, poll it until it is empty first: a receive occupies the shared queue until
     * its completion is polled.
     *
     * @throws IllegalStateException if a queue pair still uses this queue, which then stays usable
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

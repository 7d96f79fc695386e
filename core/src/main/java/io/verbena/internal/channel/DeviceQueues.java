package io.verbena.internal.channel;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.util.LongMap;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.Region;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Objects;
import java.util.Queue;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * The queues that an endpoint's queue pairs share on one device: completion queues, and perhaps a shared receive queue.
 * It makes and closes those queue pairs, and hands each of them its completions.
 *
 * <p>Every request may end in an error at once, so a completion queue serves only the queue pairs whose requests it can
 * hold. It cannot be resized, so a larger one is added when the others are full.
 */
public final class DeviceQueues {
    /** The part of {@link #scratch} that senders write to. The rest stays zero, for probes. */
    static final int SCRATCH_BYTES = 512;

    private static final int GROWTH = 7;
    private static final long DRAIN_CHECK_NANOS = MILLISECONDS.toNanos(1);

    public final ContextState contextState;
    public final EventLoop loop;
    public final Adapter adapter;

    /** The depth of the shared receive queue, fitted to the device. */
    public final int sharedReceiveDepth;

    final DeviceQueueSet set;

    /** Whether every poll of the endpoint looks here. */
    boolean isPolled;

    /** Whether anything has been sent or has completed since the last tick. */
    boolean isBusy;

    /** Whether the device is polled even while it is quiet and another has traffic, if it has a connected pair. */
    boolean isPolledWhenQuiet;

    private final DeviceQueueSet.Sizes sizes;
    private final boolean isPollSystemCall;
    private final CompletionHandler dispatcher = this::dispatch;
    private final LongMap<Member> members = new LongMap<>();
    private final Queue<Closing> closing = new ArrayDeque<>();
    private final EventLoop.Timer drainCheck;
    private Completions[] completions = {};
    private @Nullable SharedReceiveBuffers sharedReceives;
    private @Nullable Region scratch;
    private int connectedPairs;
    private boolean isDrained = true;

    // Completions come in runs, so the queue pair that was found last is remembered.
    private int lastNumber = -1;
    private @Nullable CompletionHandler lastHandler;

    /** One completion queue, and how much of it is spoken for. */
    private static final class Completions {
        final CompletionQueue queue;
        final CompletionQueueHandle handle;
        int freeEntries;

        /** The entries of closed queue pairs, whose completions keep their room until they have been polled. */
        int entriesToFree;

        Completions(CompletionQueue queue, int freeEntries) {
            this.queue = queue;
            this.handle = InternalAccess.handle(queue);
            this.freeEntries = freeEntries;
        }
    }

    private static final class Member {
        final QueuePair pair;
        final CompletionHandler handler;
        final Completions completions;
        boolean isConnected;

        Member(QueuePair pair, CompletionHandler handler, Completions completions) {
            this.pair = pair;
            this.handler = handler;
            this.completions = completions;
        }
    }

    private record Closing(Runnable closePair, Runnable then, long beganAt) {}

    DeviceQueues(
            ContextState contextState,
            EventLoop loop,
            Adapter adapter,
            DeviceQueueSet.Sizes sizes,
            DeviceQueueSet set) {
        this.set = set;
        this.isPollSystemCall = (adapter.kind == Adapter.Kind.UDP || adapter.kind == Adapter.Kind.TCP)
                && contextState.platform.hasThreads();
        this.contextState = contextState;
        this.loop = loop;
        this.adapter = adapter;
        this.sizes = sizes;
        this.sharedReceiveDepth =
                sizes.sharedReceives() == 0 ? 0 : fit(sizes.sharedReceives(), Limit.SHARED_RECEIVE_QUEUE_DEPTH);
        this.drainCheck = loop.newTimer(this::closeDrained);
    }

    /**
     * Returns the depth for a queue, which the device's limit allows and of which a completion queue can serve four.
     */
    public int fit(int wantedDepth, Limit limit) {
        return adapter.fit(Math.min(wantedDepth, adapter.device.limit(Limit.COMPLETION_QUEUE_CAPACITY) / 4), limit);
    }

    /** The first call makes it, without buffers. Throws {@link RdmaException} if the device has none to give. */
    public SharedReceiveBuffers sharedReceives() {
        if (sharedReceives == null)
            sharedReceives = new SharedReceiveBuffers(adapter, sharedReceiveDepth, sizes.receiveBytes());
        return sharedReceives;
    }

    Region scratch() {
        if (scratch == null) scratch = adapter.domain.allocate(SCRATCH_BYTES + Mtu.MTU_4096.bytes());
        return scratch;
    }

    /**
     * Makes a queue pair, whose requests must have ids from 0. Throws {@link RdmaException} if the device has none to
     * give.
     *
     * @param factory one of the domain's methods
     */
    public <Q extends QueuePair> Q open(
            QueuePairOptions options,
            BiFunction<CompletionQueue, QueuePairOptions, Q> factory,
            CompletionHandler handler) {
        Completions chosen = completionsWithRoom(entriesOf(options));
        Q pair = factory.apply(chosen.queue, options);
        chosen.freeEntries -= entriesOf(options);
        members.add(pair.number(), new Member(pair, handler, chosen));
        lastNumber = -1;
        return pair;
    }

    private static int entriesOf(QueuePairOptions options) {
        return options.sendDepth() + (options.sharedReceiveQueue().isPresent() ? 0 : options.receiveDepth());
    }

    private Completions completionsWithRoom(int entries) {
        long present = 0;
        for (Completions each : completions) {
            if (each.freeEntries >= entries) return each;
            present += each.queue.capacity() - sharedReceiveDepth;
        }
        long wanted = sharedReceiveDepth + Math.max(sizes.firstCompletions(), GROWTH * present);
        int capacity = Math.max(sharedReceiveDepth + entries, adapter.fit(wanted, Limit.COMPLETION_QUEUE_CAPACITY));
        var added = new Completions(adapter.device.newCompletionQueue(capacity), capacity - sharedReceiveDepth);
        try {
            loop.addSource(added.queue::join);
        } catch (RuntimeException failure) {
            added.queue.close();
            throw failure;
        }
        completions = Arrays.copyOf(completions, completions.length + 1);
        completions[completions.length - 1] = added;
        return added;
    }

    /** Tells that traffic may come to this queue pair at any time, so that the device is worth polling. */
    public void markConnected(QueuePair pair) {
        Member member = Objects.requireNonNull(members.get(pair.number()));
        if (!member.isConnected) connectedPairs++;
        member.isConnected = true;
        markPolled();
    }

    /** Tells that a request has been posted, so that every poll looks for its completion. */
    public void markBusy() {
        isBusy = true;
        markPolled();
    }

    private void markPolled() {
        isPolled = set.isAnyPolled = true;
    }

    /** Has every poll look here while a queue pair is connected, for a transport that uses its devices together. */
    public void pollWhenQuiet() {
        isPolledWhenQuiet = true;
    }

    boolean hasConnectedPairs() {
        return connectedPairs > 0;
    }

    boolean hasCompletionQueue() {
        return completions.length > 0;
    }

    /** Returns whether the last poll left no completion behind. */
    public boolean isDrained() {
        return isDrained;
    }

    int poll() {
        int limit = sizes.pollLimit();
        int total = 0;
        boolean isEmpty = true;
        for (Completions each : completions) {
            int entriesToFree = each.entriesToFree;
            int polled = each.queue.poll(dispatcher, limit);
            total += polled;
            isEmpty &= polled < limit;
            if (entriesToFree > 0 && polled == 0) {
                each.freeEntries += entriesToFree;
                each.entriesToFree = 0;
            }
        }
        isDrained = isEmpty;
        if (total > 0) isBusy = true;
        return total;
    }

    /**
     * Polls a device that has had no traffic lately. Where a poll is a system call, the queues are armed instead, so
     * that the device's own thread waits for packets.
     */
    int pollQuiet() {
        if (!isPollSystemCall) return poll();
        boolean isArmed = true;
        for (Completions each : completions) isArmed &= each.handle.isArmedAndEmpty();
        if (isArmed && isDrained) return 0;
        int work = poll();
        if (work > 0) markPolled();
        if (isPolled) return work;
        for (Completions each : completions) each.handle.arm(false);
        return poll();
    }

    /** Hands out every completion that is there by now. It ends even while new ones keep coming. */
    void pollUntilDrained() {
        for (Completions each : completions) {
            int left = each.queue.capacity();
            for (int polled = 1; polled > 0 && left > 0; left -= polled) polled = each.queue.poll(dispatcher, left);
        }
    }

    private void dispatch(Completion completion) {
        int number = completion.queuePairNumber();
        long id = completion.id();
        CompletionHandler handler = number == lastNumber ? lastHandler : find(number);
        if (handler != null) handler.onCompletion(completion);
        if (id < 0 && sharedReceives != null) sharedReceives.post(id);
    }

    private @Nullable CompletionHandler find(int number) {
        Member member = members.get(number);
        lastNumber = number;
        lastHandler = member == null ? null : member.handler;
        return lastHandler;
    }

    /**
     * Stops the queue pair's work, hands it no more completions, and runs {@code then} once it has closed. That is at
     * once, unless it has drawn on the shared receive queue: a NIC forgets the shared receives of a queue pair that is
     * closed before their completions have been polled.
     */
    public void close(QueuePair pair, Runnable then) {
        Member member = members.get(pair.number());
        if (member != null && member.pair.equals(pair)) {
            members.remove(pair.number());
            if (member.isConnected) connectedPairs--;
            lastNumber = -1;
            lastHandler = null;
            if (member.isConnected && pair.options().sharedReceiveQueue().isPresent()) {
                QueuePairs.stop(pair);
                defer(pair::close, () -> free(member, then));
                return;
            }
            member.completions.entriesToFree += entriesOf(pair.options());
        }
        pair.close();
        then.run();
    }

    /** Runs the action once the device has had time to send what is posted, or else when the queues close. */
    public void runAfterDrain(Runnable action) {
        defer(() -> {}, action);
    }

    private void defer(Runnable closePair, Runnable then) {
        closing.add(new Closing(closePair, then, loop.now()));
        if (!drainCheck.isRunning()) drainCheck.start(DRAIN_CHECK_NANOS);
    }

    private static void free(Member closed, Runnable then) {
        closed.completions.entriesToFree += entriesOf(closed.pair.options());
        then.run();
    }

    private void closeDrained() {

        long now = loop.now();
        drainCheck.start(DRAIN_CHECK_NANOS);
        pollUntilDrained();
        while (!closing.isEmpty() && now - closing.element().beganAt >= DRAIN_CHECK_NANOS) {
            closing.element().closePair.run();
            closing.remove().then.run();
        }
        if (closing.isEmpty()) drainCheck.stop();
    }

    /** Closes every queue pair that is left, and the queues. */
    void close() {
        drainCheck.stop();
        members.values().forEach(member -> member.pair.close());
        closing.forEach(each -> each.closePair.run());
        if (sharedReceives != null) sharedReceives.close();
        for (Completions each : completions) each.queue.close();
        if (scratch != null) scratch.close();
    }

    /** After {@link #close}, runs what was waiting for queue pairs to close. */
    void finishClosing() {
        while (!closing.isEmpty()) closing.remove().then.run();
    }
}

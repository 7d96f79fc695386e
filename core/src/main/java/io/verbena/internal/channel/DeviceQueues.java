package io.verbena.internal.channel;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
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
    private static final long MAX_PACKET_LIFE_NANOS = SECONDS.toNanos(2);

    /** A NIC pins a whole completion queue, so its first has room for at most this many requests. */
    private static final int MAX_FIRST_PINNED_COMPLETIONS = 3072;

    /** The shared receive buffers take at most one part in this many of the memory that can be locked. */
    private static final int SHARED_RECEIVES_PART = 8;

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
    private final CompletionHandler pollHandler;

    /** The completions that were polled after a control call, which wait for the next poll. */
    private final Queue<Postponed> postponed = new ArrayDeque<>(1);

    private final Runnable pollAgain;
    private final DeferredCloser closer;
    private final DeferredCloser lateCloser;
    private Completions[] completions = {};
    private @Nullable SharedReceiveBuffers sharedReceives;
    private @Nullable Region scratch;
    private @Nullable IwarpConnector connector;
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

    /** It keeps the member, because a new queue pair may have got the number by the time of its delivery. */
    private record Postponed(@Nullable Member member, Completion completion) {}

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
        this.sharedReceiveDepth = sizes.sharedReceives() == 0
                        || adapter.isIwarp()
                        || !adapter.device.supports(Capability.SHARED_RECEIVE_QUEUES)
                ? 0
                : fit(
                        adapter.fitLocked(sizes.sharedReceives(), sizes.receiveBytes(), SHARED_RECEIVES_PART),
                        Limit.SHARED_RECEIVE_QUEUE_DEPTH);
        this.pollHandler = adapter.hasSlowControlCalls ? this::dispatchOrPostpone : dispatcher;
        this.pollAgain = loop.newSignal(this::markPolled);
        this.closer = new DeferredCloser(this);
        this.lateCloser = new DeferredCloser(this, MAX_PACKET_LIFE_NANOS);
    }

    /** See {@link EventLoop#onControlCall}. */
    public void onControlCall() {
        if (adapter.hasSlowControlCalls) loop.onControlCall();
    }

    /** Returns whether a step that makes control calls on this device should wait for a later poll. */
    public boolean isControlCallDeferred() {
        return adapter.hasSlowControlCalls && loop.hasMadeControlCall();
    }

    /**
     * Registers the block's slab unless that is done. Returns false if it has to wait for a later poll.
     *
     * @throws RdmaException if the device cannot register the slab
     */
    public boolean tryRegister(Block block) {
        if (block.isRegisteredOn(adapter)) return true;
        if (isControlCallDeferred()) return false;
        onControlCall();
        return block.tryRegisterOn(adapter);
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

    /** The first call makes it. Throws {@link RdmaException} if the device has no connection manager. */
    IwarpConnector connector() {
        if (connector == null) connector = new IwarpConnector(this);
        return connector;
    }

    /** Returns how many connections of the connection manager have changed. */
    int pollConnector() {
        return connector == null ? 0 : connector.poll();
    }

    Region scratch() {
        if (scratch == null) scratch = adapter.allocate(SCRATCH_BYTES + Mtu.MTU_4096.bytes());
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
        onControlCall();
        Completions chosen = completionsWithRoom(entriesOf(options));
        Q pair = adapter.pin(() -> factory.apply(chosen.queue, options));
        if (adapter.kind == Adapter.Kind.NIC && options.sharedReceiveQueue().isPresent()) adapter.watchFlush(pair);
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
        long first = sizes.firstCompletions();
        long wanted = sharedReceiveDepth
                + (adapter.hasSlowControlCalls
                        ? Math.max(Math.min(first, MAX_FIRST_PINNED_COMPLETIONS), present)
                        : Math.max(first, GROWTH * present));
        int capacity = Math.max(sharedReceiveDepth + entries, adapter.fit(wanted, Limit.COMPLETION_QUEUE_CAPACITY));
        var added = new Completions(
                adapter.pin(() -> adapter.device.newCompletionQueue(capacity)), capacity - sharedReceiveDepth);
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
        onControlCall();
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
        if (!postponed.isEmpty()) return deliverPostponed();
        int limit = sizes.pollLimit();
        int total = 0;
        boolean isEmpty = true;
        for (Completions each : completions) {
            int entriesToFree = each.entriesToFree;
            int polled = each.queue.poll(pollHandler, limit);
            total += polled;
            isEmpty &= polled < limit;
            if (entriesToFree > 0 && polled == 0) {
                each.freeEntries += entriesToFree;
                each.entriesToFree = 0;
            }
        }
        isDrained = isEmpty && postponed.isEmpty();
        if (total > 0) isBusy = true;
        return total;
    }

    private void dispatchOrPostpone(Completion completion) {
        if (postponed.isEmpty() && !loop.hasMadeControlCall()) dispatch(completion);
        else postpone(completion);
    }

    private void postpone(Completion completion) {
        postponed.add(new Postponed(members.get(completion.queuePairNumber()), completion.copy()));
        pollAgain.run();
    }

    /** Takes every completion that is there by now, and leaves its handler to a later poll. */
    void postponeAll() {
        drainInto(this::postpone);
    }

    private int deliverPostponed() {
        pollAgain.run();
        isBusy = true;
        int delivered = 0;
        for (; !postponed.isEmpty() && !loop.hasMadeControlCall(); delivered++) deliver(postponed.remove());
        return delivered;
    }

    private void deliver(Postponed waited) {
        Completion completion = waited.completion;
        if (Objects.equals(waited.member, members.get(completion.queuePairNumber()))) dispatch(completion);
        else if (completion.id() < 0 && sharedReceives != null) sharedReceives.post(completion.id());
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
        while (!postponed.isEmpty()) deliver(postponed.remove());
        drainInto(dispatcher);
    }

    private void drainInto(CompletionHandler handler) {
        for (Completions each : completions) {
            int left = each.queue.capacity();
            for (int polled = 1; polled > 0 && left > 0; left -= polled) polled = each.queue.poll(handler, left);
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
     * Stops the queue pair's work, hands it no more completions, and runs {@code then} once it has closed. That is at once,
     * unless the device's control calls are slow, or the pair has drawn on the shared receive queue: a NIC forgets the shared
     * receives of a queue pair that is closed before it has flushed them.
     */
    public void close(QueuePair pair, Runnable then) {
        closeBy(closer, pair, then);
    }

    /** Like {@link #close}, on a NIC, but no new queue pair gets the number while packets for this one may be on their way. */
    public void closeKeepingNumber(QueuePair pair, Runnable then) {
        closeBy(lateCloser, pair, then);
    }

    private void closeBy(DeferredCloser chosen, QueuePair pair, Runnable then) {
        Member member = members.get(pair.number());
        if (member != null && member.pair.equals(pair)) {
            members.remove(pair.number());
            if (member.isConnected) connectedPairs--;
            lastNumber = -1;
            lastHandler = null;
            if (!member.isConnected) adapter.forget(pair);
            if (adapter.hasSlowControlCalls
                    || (member.isConnected
                            && pair.options().sharedReceiveQueue().isPresent())) {
                onControlCall();
                QueuePairs.stop(pair);
                chosen.add(pair, () -> {
                    member.completions.entriesToFree += entriesOf(pair.options());
                    then.run();
                });
                return;
            }
            member.completions.entriesToFree += entriesOf(pair.options());
        }
        pair.close();
        then.run();
    }

    /** Runs the action once the device has had time to send what is posted, or else when the queues close. */
    public void runAfterDrain(Runnable action) {
        closer.add(null, action);
    }

    /** Closes every queue pair that is left, and the queues. */
    void close() {
        if (connector != null) connector.close();
        postponed.clear();
        for (Member member : members.values()) {
            members.remove(member.pair.number());
            member.pair.close();
            adapter.forget(member.pair);
        }
        closer.closePairsNow();
        lateCloser.closePairsNow();
        if (sharedReceives != null) sharedReceives.close();
        for (Completions each : completions) each.queue.close();
        if (scratch != null) scratch.close();
    }

    /** After {@link #close}, runs what was waiting for queue pairs to close. */
    void finishClosing() {
        lateCloser.finish();
        closer.finish();
    }
}

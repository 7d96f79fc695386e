package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.pool.PoolWaitQueue;
import io.verbena.internal.runtime.EventLoop;
import java.lang.System.Logger.Level;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Allocates the receive buffers of a flow's large messages, one at a time, and releases them. */
final class LargeMessageAllocator {
    private final EndpointState shared;
    private final Session session;
    private final Adapter adapter;
    private final BlockPool pool;
    private final PoolWaitQueue waitQueue;
    private final FrameWriter frameWriter;
    private final Supplier<@Nullable InboundLargeMessage> awaitingSender;
    private final EventLoop.Timer stallCheck;
    private PoolWaitQueue.@Nullable Waiter waiter;
    private int leasedBlocks;
    private long consumedAtLastCheck;
    private long shortagesAtLastCheck;
    private boolean isFragmented;
    private long fragmentedSince;

    /** @param awaitingSender returns the message that waits for nothing but its sender's next record, or null */
    LargeMessageAllocator(
            EndpointState shared,
            Session session,
            FrameWriter frameWriter,
            Supplier<@Nullable InboundLargeMessage> awaitingSender) {
        this.frameWriter = frameWriter;
        this.awaitingSender = awaitingSender;
        this.stallCheck = shared.loop.newTimer(this::checkForStall);
        this.shared = shared;
        this.session = session;
        this.adapter = frameWriter.channel.adapter();
        this.pool = shared.contextState.arrivals;
        this.waitQueue = shared.contextState.arrivalWaiters;
    }

    /**
     * Gives the message a block or a refusal, unless it needs neither. Returns false while it must wait for the pool.
     */
    boolean find(InboundLargeMessage large) {
        try {
            if (large.needsBlock() && isReplyToBlockingCall(large)) {
                large.isUnwanted = !shared.isAwaitedReply.test(describe(large));
            }
            if (large.needsBlock() && !large.hasAskedHandler)
                shared.callbacks.askForBuffer(describe(large), large, shared.contextState);
            large.hasAskedHandler = true;
            if (large.needsBlock() && !lease(large)) return false;
            if (large.block != null && adapter.sharesMemoryWithPeers()) large.block.region(adapter);
        } catch (RdmaException failure) {
            refuse(large, failure);
        }
        stopWaiting();
        return true;
    }

    static void refuse(InboundLargeMessage large, RdmaException whyNoBuffer) {
        System.getLogger(Endpoint.class.getName())
                .log(Level.WARNING, "Refusing a message: " + whyNoBuffer.getMessage());
        large.refusal = FrameTag.NO_BUFFER;
    }

    private boolean isReplyToBlockingCall(InboundLargeMessage large) {
        return shared.isBlocking && (large.flags & RecordFormat.REPLY) != 0;
    }

    private boolean lease(InboundLargeMessage large) {
        boolean isReply = isReplyToBlockingCall(large);
        boolean fits = pool.canEverLease(large.size);
        boolean hasTurn = isReply || !waitQueue.isClaimed() || waitQueue.mayLease(waiter(), shared.loop.now());
        if (fits && hasTurn) large.block = pool.tryLease(large.size);
        if (large.block == null && isReply) large.block = borrow(large.size);
        if (large.block != null) {
            large.isLeased = true;
            leasedBlocks++;
            if (!stallCheck.isRunning()) startStallCheck();
        } else if (fits && (!hasTurn || isWorthWaiting(large))) {
            waitQueue.claim(waiter(), shared.loop.now());
            shared.readyList.addWhenPoolMayHaveRoom(session);
            return false;
        } else {
            large.refusal = FrameTag.NO_BUFFER;
        }
        return true;
    }

    /**
     * Leases a reply's block from the share for the program's leases, but leaves a quarter of that share free. Requests
     * can fill the share for arrivals while the threads that serve them wait for replies, which would be a deadlock.
     */
    private @Nullable Block borrow(long bytes) {
        BlockPool leases = shared.contextState.leases;
        return leases.leasedBytes() + bytes <= leases.capacity() / 4 * 3 ? leases.tryLease(bytes) : null;
    }

    private PoolWaitQueue.Waiter waiter() {
        if (waiter == null) waiter = new PoolWaitQueue.Waiter(shared.loop.now(), shared.peerTimeout.toNanos());
        return waiter;
    }

    /**
     * A full pool empties as messages are closed. A fragmented pool may never, so that wait ends at the peer timeout.
     */
    private boolean isWorthWaiting(InboundLargeMessage large) {
        if (!isFragmented) fragmentedSince = shared.loop.now();
        isFragmented = pool.hasRoomFor(large.size);
        return shared.loop.now() - fragmentedSince < shared.peerTimeout.toNanos();
    }

    private void startStallCheck() {
        consumedAtLastCheck = frameWriter.consumed;
        shortagesAtLastCheck = pool.shortages();
        stallCheck.start(shared.peerTimeout.toNanos());
    }

    /** Takes the buffer from a message whose sender has stopped in the middle, if other messages wait for the pool. */
    private void checkForStall() {
        InboundLargeMessage large = awaitingSender.get();
        boolean isAwaited = pool.shortages() != shortagesAtLastCheck;
        if (large != null && large.isLeased && frameWriter.consumed == consumedAtLastCheck && isAwaited) {
            large.refusal = FrameTag.NO_BUFFER;
            release(large);
        }
        if (leasedBlocks > 0) startStallCheck();
    }

    /** Gives up this flow's place in the pool's wait queue. */
    void stopWaiting() {
        if (waiter != null) waitQueue.leave(waiter);
        waiter = null;
        isFragmented = false;
    }

    void close() {
        stopWaiting();
        stallCheck.stop();
    }

    void release(InboundLargeMessage large) {
        if (large.isSupplied) shared.callbacks.onAbandoned(describe(large));
        if (large.isLeased) leasedBlocks--;
        large.isLeased = false;
        large.release();
        shared.readyList.retryStarved();
    }

    Message describe(InboundLargeMessage large) {
        shared.message.deadline = large.deadline;
        return shared.message.of(session.peer, large.flags, large.idHigh, large.idLow, large.size);
    }
}

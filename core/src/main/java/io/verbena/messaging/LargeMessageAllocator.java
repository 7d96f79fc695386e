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

/** Finds the buffers for a flow's large messages, one at a time, and gives them back. */
final class LargeMessageAllocator {
    private final EndpointState shared;
    private final Session session;
    private final Adapter adapter;
    private final BlockPool pool;
    private final PoolWaitQueue turns;
    private final FrameWriter frames;
    private final Supplier<@Nullable InboundLargeMessage> awaitingSender;
    private final EventLoop.Timer stallWatch;
    private PoolWaitQueue.@Nullable Waiter waiter;
    private int leasedBlocks;
    private long consumedAtLook;
    private long shortagesAtLook;
    private boolean isFragmented;
    private long fragmentedSince;

    /** @param awaitingSender gives the message that only its sender can move on, if there is one */
    LargeMessageAllocator(
            EndpointState shared,
            Session session,
            FrameWriter frames,
            Supplier<@Nullable InboundLargeMessage> awaitingSender) {
        this.frames = frames;
        this.awaitingSender = awaitingSender;
        this.stallWatch = shared.loop.newTimer(this::onStallWatch);
        this.shared = shared;
        this.session = session;
        this.adapter = frames.channel.adapter();
        this.pool = shared.contextState.arrivals;
        this.turns = shared.contextState.arrivalTurns;
    }

    /** Gives the transfer a block or a refusal, unless it needs neither. Returns false while it has to wait. */
    boolean find(InboundLargeMessage transfer) {
        try {
            if (needsBlock(transfer) && isReplyToBlockingCall(transfer)) {
                transfer.isUnwanted = !shared.isAwaitedReply.test(describe(transfer));
            }
            if (needsBlock(transfer) && !transfer.hasAskedHandler)
                shared.callbacks.askForBuffer(describe(transfer), transfer, shared.contextState);
            transfer.hasAskedHandler = true;
            if (needsBlock(transfer) && !lease(transfer)) return false;
            if (transfer.block != null && adapter.sharesMemoryWithPeers()) transfer.block.region(adapter);
        } catch (RdmaException failure) {
            System.getLogger(Endpoint.class.getName())
                    .log(Level.WARNING, "Refusing a message: " + failure.getMessage());
            transfer.refusal = MessagingProtocol.NO_BUFFER;
        }
        stopWaiting();
        return true;
    }

    private static boolean needsBlock(InboundLargeMessage transfer) {
        return transfer.block == null && transfer.refusal == MessagingProtocol.PLAIN && !transfer.isUnwanted;
    }

    private boolean isReplyToBlockingCall(InboundLargeMessage transfer) {
        return shared.isBlocking && (transfer.flags & MessagingProtocol.REPLY) != 0;
    }

    private boolean lease(InboundLargeMessage transfer) {
        boolean isReply = isReplyToBlockingCall(transfer);
        boolean fits = pool.canEverLease(transfer.size);
        boolean hasTurn = isReply || !turns.isClaimed() || turns.letsPass(waiter(), shared.loop.now());
        if (fits && hasTurn) transfer.block = pool.tryLease(transfer.size);
        if (transfer.block == null && isReply) transfer.block = borrow(transfer.size);
        if (transfer.block != null) {
            transfer.isLeased = true;
            leasedBlocks++;
            if (!stallWatch.isRunning()) watchForStall();
        } else if (fits && (!hasTurn || isWorthWaiting(transfer))) {
            turns.claim(waiter(), shared.loop.now());
            shared.readyList.addWhenPoolMayHaveRoom(session);
            return false;
        } else {
            transfer.refusal = MessagingProtocol.NO_BUFFER;
        }
        return true;
    }

    /**
     * Requests can fill the share for arrivals while those who serve them wait for replies. A reply is something that the
     * program has asked for, so it may use the share for the program's leases, of which it leaves a quarter.
     */
    private @Nullable Block borrow(long bytes) {
        BlockPool leases = shared.contextState.leases;
        return leases.leasedBytes() + bytes <= leases.capacity() / 4 * 3 ? leases.tryLease(bytes) : null;
    }

    private PoolWaitQueue.Waiter waiter() {
        if (waiter == null) waiter = new PoolWaitQueue.Waiter(shared.loop.now(), shared.peerTimeout.toNanos());
        return waiter;
    }

    /** A full pool empties as messages are closed. One whose slabs are each kept by a few small blocks may never. */
    private boolean isWorthWaiting(InboundLargeMessage transfer) {
        if (!isFragmented) fragmentedSince = shared.loop.now();
        isFragmented = pool.hasRoomFor(transfer.size);
        return shared.loop.now() - fragmentedSince < shared.peerTimeout.toNanos();
    }

    private void watchForStall() {
        consumedAtLook = frames.consumed;
        shortagesAtLook = pool.shortages();
        stallWatch.start(shared.peerTimeout.toNanos());
    }

    /** A sender that stops in mid-message loses its buffer, if others wait for one. */
    private void onStallWatch() {
        InboundLargeMessage transfer = awaitingSender.get();
        boolean isAwaited = pool.shortages() != shortagesAtLook;
        if (transfer != null && transfer.isLeased && frames.consumed == consumedAtLook && isAwaited) {
            transfer.refusal = MessagingProtocol.NO_BUFFER;
            release(transfer);
        }
        if (leasedBlocks > 0) watchForStall();
    }

    /** Gives up this flow's turn at the pool. */
    void stopWaiting() {
        if (waiter != null) turns.leave(waiter);
        waiter = null;
        isFragmented = false;
    }

    void close() {
        stopWaiting();
        stallWatch.stop();
    }

    void release(InboundLargeMessage transfer) {
        if (transfer.isSupplied) shared.callbacks.onAbandoned(describe(transfer));
        if (transfer.isLeased) leasedBlocks--;
        transfer.isLeased = false;
        transfer.release();
        shared.readyList.retryStarved();
    }

    Message describe(InboundLargeMessage transfer) {
        return shared.message.of(session.peer, transfer.flags, transfer.idHigh, transfer.idLow, transfer.size);
    }
}

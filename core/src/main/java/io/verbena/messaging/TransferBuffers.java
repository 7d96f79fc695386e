package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.link.Loop;
import io.verbena.site.Adapter;
import io.verbena.site.Block;
import io.verbena.site.Pool;
import io.verbena.site.PoolTurns;
import java.lang.System.Logger.Level;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Finds the buffers for a flow's large messages, one at a time, and gives them back. */
final class TransferBuffers {
    private final Hub hub;
    private final Session session;
    private final Adapter adapter;
    private final Pool pool;
    private final PoolTurns turns;
    private final Frames frames;
    private final Supplier<@Nullable Transfer> awaitingSender;
    private final Loop.Timer stallWatch;
    private PoolTurns.@Nullable Waiter waiter;
    private int leasedBlocks;
    private long consumedAtLook;
    private long shortagesAtLook;
    private boolean isFragmented;
    private long fragmentedSince;

    /** @param awaitingSender gives the message that only its sender can move on, if there is one */
    TransferBuffers(Hub hub, Session session, Frames frames, Supplier<@Nullable Transfer> awaitingSender) {
        this.frames = frames;
        this.awaitingSender = awaitingSender;
        this.stallWatch = hub.loop.newTimer(this::onStallWatch);
        this.hub = hub;
        this.session = session;
        this.adapter = frames.connection.dock.adapter;
        this.pool = hub.site.arrivals;
        this.turns = hub.site.arrivalTurns;
    }

    /** Gives the transfer a block or a refusal, unless it needs neither. Returns false while it has to wait. */
    boolean find(Transfer transfer) {
        try {
            if (needsBlock(transfer) && isReplyToBlockingCall(transfer)) {
                transfer.isUnwanted = !hub.isAwaitedReply.test(describe(transfer));
            }
            if (needsBlock(transfer) && !transfer.hasAskedHandler)
                hub.callbacks.askForBuffer(describe(transfer), transfer, hub.site);
            transfer.hasAskedHandler = true;
            if (needsBlock(transfer) && !lease(transfer)) return false;
            if (transfer.block != null && adapter.sharesMemoryWithPeers()) transfer.block.region(adapter);
        } catch (RdmaException failure) {
            System.getLogger(Endpoint.class.getName())
                    .log(Level.WARNING, "Refusing a message: " + failure.getMessage());
            transfer.refusal = Wire.NO_BUFFER;
        }
        stopWaiting();
        return true;
    }

    private static boolean needsBlock(Transfer transfer) {
        return transfer.block == null && transfer.refusal == Wire.PLAIN && !transfer.isUnwanted;
    }

    private boolean isReplyToBlockingCall(Transfer transfer) {
        return hub.isBlocking && (transfer.flags & Wire.REPLY) != 0;
    }

    private boolean lease(Transfer transfer) {
        boolean isReply = isReplyToBlockingCall(transfer);
        boolean fits = pool.canEverLease(transfer.size);
        boolean hasTurn = isReply || !turns.isClaimed() || turns.letsPass(waiter(), hub.loop.now());
        if (fits && hasTurn) transfer.block = pool.tryLease(transfer.size);
        if (transfer.block == null && isReply) transfer.block = borrow(transfer.size);
        if (transfer.block != null) {
            transfer.isLeased = true;
            leasedBlocks++;
            if (!stallWatch.isRunning()) watchForStall();
        } else if (fits && (!hasTurn || isWorthWaiting(transfer))) {
            turns.claim(waiter(), hub.loop.now());
            hub.agenda.addWhenPoolMayHaveRoom(session);
            return false;
        } else {
            transfer.refusal = Wire.NO_BUFFER;
        }
        return true;
    }

    /**
     * Requests can fill the share for arrivals while those who serve them wait for replies. A reply is something that the
     * program has asked for, so it may use the share for the program's leases, of which it leaves a quarter.
     */
    private @Nullable Block borrow(long bytes) {
        Pool leases = hub.site.leases;
        return leases.leasedBytes() + bytes <= leases.capacity() / 4 * 3 ? leases.tryLease(bytes) : null;
    }

    private PoolTurns.Waiter waiter() {
        if (waiter == null) waiter = new PoolTurns.Waiter(hub.loop.now(), hub.peerTimeoutNanos);
        return waiter;
    }

    /** A full pool empties as messages are closed. One whose slabs are each kept by a few small blocks may never. */
    private boolean isWorthWaiting(Transfer transfer) {
        if (!isFragmented) fragmentedSince = hub.loop.now();
        isFragmented = pool.hasRoomFor(transfer.size);
        return hub.loop.now() - fragmentedSince < hub.peerTimeoutNanos;
    }

    private void watchForStall() {
        consumedAtLook = frames.consumed;
        shortagesAtLook = pool.shortages();
        stallWatch.start(hub.peerTimeoutNanos);
    }

    /** A sender that stops in mid-message loses its buffer, if others wait for one. */
    private void onStallWatch() {
        Transfer transfer = awaitingSender.get();
        boolean isAwaited = pool.shortages() != shortagesAtLook;
        if (transfer != null && transfer.isLeased && frames.consumed == consumedAtLook && isAwaited) {
            transfer.refusal = Wire.NO_BUFFER;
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

    void release(Transfer transfer) {
        if (transfer.isSupplied) hub.callbacks.onAbandoned(describe(transfer));
        if (transfer.isLeased) leasedBlocks--;
        transfer.isLeased = false;
        transfer.release();
        hub.agenda.retryStarved();
    }

    Message describe(Transfer transfer) {
        return hub.message.of(session.peer, transfer.flags, transfer.idHigh, transfer.idLow, transfer.size);
    }
}

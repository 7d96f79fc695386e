package io.verbena.messaging;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Lays out a large message for its receiver to read, piece by piece. A lease is read where it lies. Ordinary memory is
 * copied a little ahead of the reader, so that a message of any size takes little memory and little of each poll.
 *
 * <p>A peer that shares this end's memory gets the key of the slab. Any other gets a key to just that piece, which is
 * revoked when it has been read.
 */
final class RendezvousSender {
    private static final int MAX_COPY_BYTES = 256 << 10;
    private static final int COPIES_AHEAD = 4;
    private static final int MIN_COPIES_IN_POOL = 16;
    /** What one turn may copy and checksum. */
    private static final int TURN_BYTES = 1 << 20;

    /** A smaller message costs less in frames than with keys of its own. */
    private static final int MIN_KEYED_MESSAGE_BYTES = 32 << 10;

    private final EndpointState shared;
    private final Session session;
    private final Adapter adapter;
    private final BlockPool staging;
    private final boolean isMemoryShared;
    private final int pieceBytes;
    private final int copyBytes;
    private long staged;
    private long budget;
    private int checksum;

    RendezvousSender(EndpointState shared, Session session, FrameWriter frames, long peersPieceBytes) {
        this.shared = shared;
        this.session = session;
        this.adapter = frames.channel.adapter();
        this.isMemoryShared = adapter.sharesMemoryWithPeers();
        this.staging = shared.contextState.staging;
        this.pieceBytes = adapter.fit(
                Math.clamp(peersPieceBytes, MessagingProtocol.MAX_WHOLE_BYTES, MessagingProtocol.MAX_PIECE_BYTES),
                Limit.MESSAGE_BYTES);
        this.copyBytes = (int) Math.min(Math.min(pieceBytes, MAX_COPY_BYTES), staging.capacity() / MIN_COPIES_IN_POOL);
    }

    /** Whether a peer can be let read large messages on this device without reaching more than those. */
    static boolean arePossibleOn(Adapter adapter) {
        return adapter.sharesMemoryWithPeers() || adapter.device.supports(Capability.FAST_REGISTRATION);
    }

    boolean isWorthReading(long messageBytes) {
        return isMemoryShared || messageBytes >= MIN_KEYED_MESSAGE_BYTES;
    }

    void beginTurn() {
        budget = TURN_BYTES;
    }

    /** That of the last piece, or 0 if there are none. */
    int checksum() {
        return checksum;
    }

    /**
     * Writes the body of the parcel's next piece. Returns what to keep until the peer has consumed that; or null, if it
     * has to wait, or the parcel has failed.
     *
     * @param peerHasBuffer whether the peer has found a buffer for the message
     */
    MessageSender.@Nullable Mark offerNext(QueuedSend parcel, boolean peerHasBuffer, MemorySegment record, int body) {
        if (budget <= 0) {
            shared.readyList.add(session);
            return null;
        }
        // A blocking call may end while its lease is being read. Revoking the key then would break the connection.
        boolean readsLeases = isMemoryShared || !shared.isBlocking;
        Block leased = readsLeases ? parcel.block() : null;
        int bytes = readsLeases
                ? parcel.run(leased != null ? pieceBytes : copyBytes)
                : (int) Math.min(parcel.remaining(), copyBytes);
        long offset = leased != null ? parcel.offset() : 0;
        Block block = null;
        Region slice = null;
        try {
            block = leased != null ? leased.retain() : roomToCopy(bytes, peerHasBuffer);
            if (block == null) return null;
            if (leased != null) parcel.pass(bytes);
            else parcel.copyTo(block.segment(), 0, bytes);
            parcel.hasOfferedLease |= leased != null;
            long start = block.offset() + offset;
            if (!isMemoryShared)
                slice = adapter.domain.register(block.region(adapter), start, bytes, Access.REMOTE_READ);
            RemoteRegion remote = slice == null ? block.remote(adapter) : slice.remote();
            record.set(MessagingProtocol.WORD, body, remote.address() + (slice == null ? start : 0));
            record.set(
                    MessagingProtocol.WORD,
                    body + (long) Long.BYTES,
                    (long) bytes << 32 | Integer.toUnsignedLong(remote.key()));
        } catch (RdmaException | IllegalStateException | WrongThreadException failure) {
            if (block != null) block.release();
            parcel.failForItsMemory(failure);
            return null;
        }
        if (shared.options.checksums()) checksum = shared.checksum(block.segment(), offset, bytes);
        if (leased == null || shared.options.checksums()) budget -= bytes;
        MessageSender.Mark mark = shared.marks.take();
        mark.block = block;
        mark.slice = slice;
        mark.stagedBytes = leased != null ? 0 : bytes;
        staged += mark.stagedBytes;
        return mark;
    }

    /** Writes the body of the record that ends a message with a {@link LeaseGuard}. Returns null if it has to wait. */
    MessageSender.@Nullable Mark guard(MemorySegment record, int body) {
        Block guard = LeaseGuard.create(staging, adapter, record, body);
        if (guard == null) {
            shared.readyList.addWhenPoolMayHaveRoom(session);
            return null;
        }
        MessageSender.Mark mark = shared.marks.take();
        mark.block = guard;
        mark.stagedBytes = 0;
        return mark;
    }

    /**
     * Copies that may have to wait for a slow receiver get only half of the pool. The rest is for one copy of each
     * message that is being read, so those always move, and no ring of peers can deadlock.
     */
    private @Nullable Block roomToCopy(int bytes, boolean peerHasBuffer) {
        boolean isNeeded = peerHasBuffer && staged == 0;
        boolean isAffordable = staged < (long) COPIES_AHEAD * copyBytes && shared.isStagingBelowQuarters(2);
        Block block = isNeeded || isAffordable ? staging.tryLease(bytes) : null;
        // Otherwise the peer's next acknowledgement is the time to try again.
        if (block == null && isNeeded) shared.readyList.addWhenPoolMayHaveRoom(session);
        return block;
    }

    void release(MessageSender.Mark mark) {
        if (mark.block == null) return;
        if (mark.slice != null) mark.slice.close();
        mark.slice = null;
        mark.block.release();
        mark.block = null;
        staged -= mark.stagedBytes;
        shared.readyList.retryStarved();
    }
}

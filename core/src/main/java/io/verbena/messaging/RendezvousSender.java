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
    private static final int MAX_COPIES_AHEAD = 4;
    private static final int MIN_COPIES_IN_POOL = 16;
    /** What one turn may copy and checksum. */
    private static final int MAX_BYTES_PER_PASS = 1 << 20;

    /** A smaller message costs less in frames than with keys of its own. */
    private static final int MIN_KEYED_MESSAGE_BYTES = 32 << 10;

    private final EndpointState shared;
    private final Session session;
    private final Adapter adapter;
    private final BlockPool staging;
    private final boolean isMemoryShared;
    private final int maxChunkBytes;
    private final int maxCopyBytes;
    private long stagedBytes;
    private long budgetBytes;
    private int checksum;

    RendezvousSender(EndpointState shared, Session session, FrameWriter frameWriter, long peerMaxChunkBytes) {
        this.shared = shared;
        this.session = session;
        this.adapter = frameWriter.channel.adapter();
        this.isMemoryShared = adapter.sharesMemoryWithPeers();
        this.staging = shared.contextState.staging;
        this.maxChunkBytes = adapter.fit(Math.clamp(peerMaxChunkBytes, Records.MAX_EAGER_BYTES, Records.MAX_CHUNK_BYTES), Limit.MESSAGE_BYTES);
        this.maxCopyBytes = (int) Math.min(Math.min(maxChunkBytes, MAX_COPY_BYTES), staging.capacity() / MIN_COPIES_IN_POOL);
    }

    /** Whether a peer can be let read large messages on this device without reaching more than those. */
    static boolean isSupportedOn(Adapter adapter) {
        return adapter.sharesMemoryWithPeers() || adapter.device.supports(Capability.FAST_REGISTRATION);
    }

    boolean isWorthReading(long messageBytes) {
        return isMemoryShared || messageBytes >= MIN_KEYED_MESSAGE_BYTES;
    }

    void beginPass() {
        budgetBytes = MAX_BYTES_PER_PASS;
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
    @Nullable InFlightRecord writeNextChunk(QueuedSend send, boolean peerHasBuffer, MemorySegment frame, int body) {
        if (budgetBytes <= 0) {
            shared.readyList.add(session);
            return null;
        }
        // A blocking call may end while its lease is being read. Revoking the key then would break the connection.
        boolean readsLeases = isMemoryShared || !shared.isBlocking;
        Block leased = readsLeases ? send.block() : null;
        int bytes = readsLeases
                ? send.contiguousBytes(leased != null ? maxChunkBytes : maxCopyBytes)
                : (int) Math.min(send.remaining(), maxCopyBytes);
        long offset = leased != null ? send.offset() : 0;
        Block block = null;
        Region slice = null;
        try {
            block = leased != null ? leased.retain() : tryLeaseForCopy(bytes, peerHasBuffer);
            if (block == null) return null;
            if (leased != null) send.advance(bytes);
            else send.copyTo(block.segment(), 0, bytes);
            send.hasExposedLease |= leased != null;
            long start = block.offset() + offset;
            if (!isMemoryShared)
                slice = adapter.domain.register(block.region(adapter), start, bytes, Access.REMOTE_READ);
            RemoteRegion remote = slice == null ? block.remote(adapter) : slice.remote();
            frame.set(Records.WORD, body, remote.address() + (slice == null ? start : 0));
            long bytesAndKey = (long) bytes << 32 | Integer.toUnsignedLong(remote.key());
 frame.set(Records.WORD, body + (long) Long.BYTES, bytesAndKey);
        } catch (RdmaException | IllegalStateException | WrongThreadException failure) {
            if (block != null) block.release();
            send.failure = QueuedSend.unusableMemory(failure);
            return null;
        }
        if (shared.options.checksums()) checksum = shared.checksum(block.segment(), offset, bytes);
        if (leased == null || shared.options.checksums()) budgetBytes -= bytes;
        InFlightRecord record = shared.inFlightRecordPool.take();
        record.block = block;
        record.slice = slice;
        record.stagedBytes = leased != null ? 0 : bytes;
        stagedBytes += record.stagedBytes;
        return record;
    }

    /** Writes the body of the record that ends a message with a {@link LeaseValidityWord}. Returns null if it has to wait. */
    @Nullable InFlightRecord writeValidityWord(MemorySegment frame, int body) {
        Block word = LeaseValidityWord.create(staging, adapter, frame, body);
        if (word == null) {
            shared.readyList.addWhenPoolMayHaveRoom(session);
            return null;
        }
        InFlightRecord record = shared.inFlightRecordPool.take();
        record.block = word;
        record.stagedBytes = 0;
        return record;
    }

    /**
     * Copies that may have to wait for a slow receiver get only half of the pool. The rest is for one copy of each
     * message that is being read, so those always move, and no ring of peers can deadlock.
     */
    private @Nullable Block tryLeaseForCopy(int bytes, boolean peerHasBuffer) {
        boolean isNeeded = peerHasBuffer && stagedBytes == 0;
        boolean isAffordable = stagedBytes < (long) MAX_COPIES_AHEAD * maxCopyBytes && shared.isStagingBelowQuarters(2);
        Block block = isNeeded || isAffordable ? staging.tryLease(bytes) : null;
        // Otherwise the peer's next acknowledgement is the time to try again.
        if (block == null && isNeeded) shared.readyList.addWhenPoolMayHaveRoom(session);
        return block;
    }

    void release(InFlightRecord record) {
        if (record.block == null) return;
        if (record.slice != null) record.slice.close();
        record.slice = null;
        record.block.release();
        record.block = null;
        stagedBytes -= record.stagedBytes;
        shared.readyList.retryStarved();
    }
}

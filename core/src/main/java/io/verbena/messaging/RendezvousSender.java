package io.verbena.messaging;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Exposes a large message in chunks, which its receiver fetches with READ. A lease is read in place. Other memory is
 * copied a little ahead of the reader, so that a message of any size takes little memory and little of each poll.
 *
 * <p>A peer that shares this end's memory gets the key of the slab. Any other peer gets a key to just one chunk, which
 * is revoked when the chunk has been read: that of a region, or on a NIC that of one of the {@link ChunkWindows}.
 */
final class RendezvousSender {
    private static final int MAX_COPY_BYTES = 256 << 10;
    private static final int MAX_COPIES_AHEAD = 4;
    private static final int MIN_COPIES_IN_POOL = 16;
    /** How many bytes one pass over the send queue may copy or checksum, so that other peers are not starved. */
    private static final int MAX_BYTES_PER_PASS = 1 << 20;

    /** Sending a smaller message in frames costs less than registering it. */
    private static final int MIN_KEYED_MESSAGE_BYTES = 32 << 10;

    private final EndpointState shared;
    private final Session session;
    private final Adapter adapter;
    private final BlockPool staging;
    private final boolean isMemoryShared;
    private final @Nullable ChunkWindows windows;
    private final int maxChunkBytes;
    private final int maxCopyBytes;
    private long stagedBytes;
    private long budgetBytes;
    private int checksum;

    RendezvousSender(EndpointState shared, Session session, long peerMaxChunkBytes) {
        this.shared = shared;
        this.session = session;
        this.adapter = session.channel().adapter();
        this.isMemoryShared = adapter.sharesMemoryWithPeers();
        this.staging = shared.contextState.staging;
        VerbsFrameChannel withWindows = session.channelWithWindows();
        this.windows = withWindows == null ? null : new ChunkWindows(withWindows, () -> shared.readyList.add(session));
        this.maxChunkBytes = adapter.fit(
                Math.clamp(peerMaxChunkBytes, RecordFormat.MAX_EAGER_BYTES, RecordFormat.MAX_CHUNK_BYTES),
                Limit.MESSAGE_BYTES);
        this.maxCopyBytes =
                (int) Math.min(Math.min(maxChunkBytes, MAX_COPY_BYTES), staging.capacity() / MIN_COPIES_IN_POOL);
    }

    /** Returns whether the peer can read a large message without a kernel call here, and without gaining access to other data. */
    static boolean isSupportedBy(Session session) {
        Adapter adapter = session.channel().adapter();
        return adapter.sharesMemoryWithPeers()
                || adapter.device.supports(Capability.FAST_REGISTRATION)
                || session.channelWithWindows() != null;
    }

    boolean isWorthReading(long messageBytes) {
        return isMemoryShared
                || (messageBytes >= MIN_KEYED_MESSAGE_BYTES && (windows == null || !windows.isExhausted()));
    }

    void beginPass() {
        budgetBytes = MAX_BYTES_PER_PASS;
    }

    /** Returns the last chunk's checksum, or 0 if checksums are off. */
    int checksum() {
        return checksum;
    }

    /**
     * Writes the body of the message's next CHUNK record. Returns what to keep until the peer has consumed the record,
     * or null if the chunk has to wait or the send has failed.
     *
     * @param peerHasBuffer whether the peer has found a buffer for the message
     */
    @Nullable
    InFlightRecord writeNextChunk(QueuedSend send, boolean peerHasBuffer, MemorySegment frame, int body) {
        if (budgetBytes <= 0) {
            shared.readyList.add(session);
            return null;
        }
        // A blocking call may end while its lease is being read. Revoking the key then would break the connection.
        boolean readsLeases = isMemoryShared || !shared.isBlocking;
        if (windows != null && isReadOnly(send.block())) readsLeases = false;
        try {
            if (windows != null && !tryPrepare(windows, readsLeases ? send.block() : null)) return null;
        } catch (RdmaException _) {
            readsLeases = false; // The NIC cannot register the lease, but a copy will do.
        }
        Block leased = readsLeases ? send.block() : null;
        int bytes = readsLeases
                ? send.contiguousBytes(leased != null ? maxChunkBytes : maxCopyBytes)
                : (int) Math.min(send.remaining(), maxCopyBytes);
        long offset = leased != null ? send.offset() : 0;
        Block block = null;
        Region slice = null;
        MemoryWindow window = null;
        try {
            block = leased != null ? leased.retain() : tryLeaseForCopy(bytes, peerHasBuffer);
            if (block == null) return null;
            if (leased != null) send.advance(bytes);
            else send.copyTo(PayloadCopier.PLAIN, block.segment(), 0, bytes);
            send.hasExposedLease |= leased != null;
            long start = block.offset() + offset;
            if (windows != null) {
                window = windows.bind(block, offset, bytes);
                describeChunk(frame, body, block.segment().address() + offset, window.key(), bytes);
            } else {
                if (!isMemoryShared)
                    slice = adapter.domain.register(block.region(adapter), start, bytes, Access.REMOTE_READ);
                RemoteRegion remote = slice == null ? block.remote(adapter) : slice.remote();
                describeChunk(frame, body, remote.address() + (slice == null ? start : 0), remote.key(), bytes);
            }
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
        record.window = window;
        record.stagedBytes = leased != null ? 0 : bytes;
        stagedBytes += record.stagedBytes;
        return record;
    }

    /** No window can be bound to read-only memory. */
    private static boolean isReadOnly(@Nullable Block lease) {
        return lease != null && lease.segment().isReadOnly();
    }

    private static boolean tryPrepare(ChunkWindows windows, @Nullable Block lease) {
        return windows.tryPrepare() && (lease == null || windows.tryRegister(lease));
    }

    private static void describeChunk(MemorySegment frame, int body, long address, int key, int bytes) {
        frame.set(RecordFormat.WORD, body, address);
        frame.set(RecordFormat.WORD, body + (long) Long.BYTES, (long) bytes << 32 | Integer.toUnsignedLong(key));
    }

    /** Writes the body of an END record with a {@link LeaseValidityWord}. Returns null while the pool is full. */
    @Nullable
    InFlightRecord writeValidityWord(MemorySegment frame, int body) {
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
     * Copies that may wait for a slow receiver get only half of the staging pool. The rest is for one copy of each
     * message that is being read, so that those messages always make progress, and no cycle of peers can deadlock.
     */
    private @Nullable Block tryLeaseForCopy(int bytes, boolean peerHasBuffer) {
        boolean isNeeded = peerHasBuffer && stagedBytes == 0;
        boolean isAffordable = stagedBytes < (long) MAX_COPIES_AHEAD * maxCopyBytes && shared.isStagingBelowQuarters(2);
        Block block = isNeeded || isAffordable ? staging.tryLease(bytes) : null;
        // If the copy is not needed yet, the peer's next acknowledgement triggers the retry.
        if (block == null && isNeeded) shared.readyList.addWhenPoolMayHaveRoom(session);
        return block;
    }

    void release(InFlightRecord record) {
        if (record.block == null) return;
        if (record.slice != null) record.slice.close();
        record.slice = null;
        if (windows != null && record.window != null) windows.release(record.window);
        record.window = null;
        record.block.release();
        record.block = null;
        stagedBytes -= record.stagedBytes;
        shared.readyList.retryStarved();
    }

    /** Call this once every record has been released. */
    void close() {
        if (windows != null) windows.close();
    }
}

package io.verbena.internal.channel;

import io.verbena.base.Access;
import io.verbena.base.QueueSizes;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.verbs.Completion;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a {@link VerbsFrameChannel}. A small frame goes inline from scratch memory. A larger one
 * lies in a block of the pool, or is gathered from several, which are held until the device has sent them.
 *
 * <p>The channel extends this class, so that a send follows no further reference.
 */
abstract class VerbsFrameSender implements FrameChannel {
    private static final int INLINE = 8;
    private static final SendFlags[] SEND_FLAGS = IntStream.range(0, 2 * INLINE)
            .mapToObj(VerbsFrameSender::sendFlagsOf)
            .toArray(SendFlags[]::new);
    private static final RemoteRegion NOWHERE = RemoteRegion.of(0, 0, 0);
    private static final Access[] READING = {Access.REMOTE_READ};

    /** The queues of the device that it is on. */
    public final DeviceQueues queues;

    final RcQueuePair pair;

    /** Null on every device but iWARP. */
    final @Nullable IwarpFraming iwarp;

    /** Whether it is connected, and has neither broken nor closed. */
    boolean isUp;

    private final Region deviceScratch;
    private final int inlineBytes;
    private final int signalInterval;
    private final Queue<Block> held = new ArrayDeque<>(1);
    private Region scratchRegion;
    private MemorySegment scratch;
    private long scratchOffset;
    private @Nullable Block ownScratch;
    private ByteBuffer scratchView;
    private int maxFrameBytes;
    private int frameBytes;
    private int copiedBytes;

    /** Holds the open frame's copied bytes, unless they are in the scratch memory. */
    private @Nullable Block copies;

    private @Nullable GatherList gatherList;
    private boolean isGathering;
    private @Nullable RcBatch reads;
    private int unsignaled;
    private boolean holdsUnsignaledBlocks;

    /**
     * How many blocks have ever been held. A request's id has its token in the high half, and this count in the low.
     */
    private int blocksHeld;

    VerbsFrameSender(DeviceQueues queues, QueuePairOptions options, int signalInterval) {
        this.queues = queues;
        this.deviceScratch = queues.scratch();
        this.scratchRegion = deviceScratch;
        this.scratch = scratchRegion.segment();
        this.scratchView = scratch.asByteBuffer();
        boolean isIwarp = queues.adapter.isIwarp();
        this.pair = queues.open(
                isIwarp ? IwarpFraming.optionsFor(queues.adapter, options) : options,
                queues.adapter.domain::newRcQueuePair,
                this::onCompletion);
        try {
            this.iwarp = isIwarp ? new IwarpFraming(this, pair, queues) : null;
        } catch (RuntimeException | Error failure) {
            queues.close(pair, () -> {});
            throw failure;
        }
        this.inlineBytes = Math.min(sizes().inlineBytes(), DeviceQueues.SCRATCH_BYTES);
        this.signalInterval = Math.max(1, signalInterval);
    }

    /** Takes scratch memory from the pool in place of the device's, so that a small frame can stay open. */
    final void leaseScratch() {
        Block block = queues.contextState.staging.tryLease(DeviceQueues.SCRATCH_BYTES);
        if (block == null) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "the pool has no room for what is to be sent; raise poolBytes (VERBENA_POOL_BYTES)");
        }
        ownScratch = block;
        scratchRegion = block.region(queues.adapter);
        scratchOffset = block.offset();
        scratch = block.segment();
        scratchView = block.view();
    }

    private static SendFlags sendFlagsOf(int bits) {
        SendFlags flags = (bits & SIGNALED) != 0 ? SendFlags.SIGNALED : SendFlags.UNSIGNALED;
        if ((bits & SOLICITED) != 0) flags = flags.and(SendFlags.SOLICITED);
        return (bits & INLINE) != 0 ? flags.and(SendFlags.INLINE) : flags;
    }

    abstract void onCompletion(Completion completion);

    abstract void fail(String reason);

    public abstract Listener listener();

    public final QueueSizes sizes() {
        return iwarp == null ? pair.sizes() : iwarp.sizes;
    }

    @Override
    public final Adapter adapter() {
        return queues.adapter;
    }

    @Override
    public final void setMaxFrameBytes(int bytes) {
        maxFrameBytes = bytes;
    }

    @Override
    public final int maxFrameBytes() {
        return maxFrameBytes;
    }

    @Override
    public final int sendRoom() {
        return !isUp ? 0 : iwarp == null ? pair.sendRoom() : iwarp.room();
    }

    @Override
    public final int maxSmallFrameBytes() {
        return inlineBytes;
    }

    @Override
    public final int claimSmall(int bytes) {
        return copiedBytes + bytes > inlineBytes || isGathering ? NO_ROOM : copiedBytes;
    }

    @Override
    public final int claim(int bytes) {
        boolean fits = frameBytes + bytes <= maxFrameBytes
                && (!isGathering || gatherList().hasRoomForCopy());
        return fits && (copies != null || tryLeaseCopies()) ? copiedBytes : NO_ROOM;
    }

    private boolean tryLeaseCopies() {
        Block block = queues.contextState.staging.tryLease(maxFrameBytes);
        if (block == null) return false;
        try {
            var _ = block.region(queues.adapter); // Registering can fail, and must do so before the frame has changed.
        } catch (RdmaException failure) {
            block.release();
            throw failure;
        }
        if (copiedBytes > 0) block.view().put(0, scratchView, 0, copiedBytes);
        copies = block;
        return true;
    }

    @Override
    public final MemorySegment buffer() {
        Block block = copies;
        return block == null ? scratch : block.segment();
    }

    @Override
    public final ByteBuffer byteBuffer() {
        Block block = copies;
        return block == null ? scratchView : block.view();
    }

    @Override
    public final void append(int bytes) {
        if (isGathering) gatherList().addCopy(copiedBytes, bytes);
        copiedBytes += bytes;
        frameBytes += bytes;
    }

    @Override
    public final boolean tryAppend(Block block, long offset, int bytes) {
        var _ = block.region(queues.adapter);
        GatherList pieces = gatherList();
        if (!isGathering && copiedBytes > 0) {
            if (copies == null && !tryLeaseCopies()) return false;
            pieces.addCopy(0, copiedBytes);
        }
        isGathering = true;
        if (!pieces.tryAdd(block, offset, bytes)) return false;
        frameBytes += bytes;
        return true;
    }

    private GatherList gatherList() {
        if (gatherList == null) gatherList = new GatherList(pair, queues.adapter, sizes().sendPieces());
        return gatherList;
    }

    @Override
    public final int frameBytes() {
        return frameBytes;
    }

    @Override
    public final void commit(int tag, int token, int flags) {
        int bytes = frameBytes;
        frameBytes = copiedBytes = 0;
        if (copies == null && !isGathering) post(scratchRegion, scratchOffset, bytes, tag, token, flags | INLINE);
        else commitBlocks(bytes, tag, token, flags);
    }

    private void commitBlocks(int bytes, int tag, int token, int flags) {
        Block block = copies;
        copies = null;
        if (isGathering) {
            isGathering = false;
            commitGathered(block, tag, token, flags);
        } else if (block != null && bytes <= inlineBytes) {
            post(block.region(queues.adapter), block.offset(), bytes, tag, token, flags | INLINE);
            block.release();
        } else if (block != null) {
            hold(block);
            post(block.region(queues.adapter), block.offset(), bytes, tag, token, flags);
        }
    }

    private void commitGathered(@Nullable Block block, int tag, int token, int flags) {
        GatherList pieces = gatherList();
        if (block != null) hold(block);
        for (int piece = 0; piece < pieces.size(); piece++) {
            Block shared = pieces.sharedBlock(piece);
            if (shared != null) hold(shared);
        }
        try {
            if (iwarp == null) {
                pieces.post(idOf(token), tag, nextFlags(flags), block);
            } else {
                pieces.moveTo(iwarp.beginSend(tag), block);
                iwarp.post(idOf(token), isSignaled(flags));
            }
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    private void hold(Block block) {
        held.add(block);
        blocksHeld++;
        holdsUnsignaledBlocks = true;
    }

    @Override
    public final void cancelClaim() {
        if (copies != null) copies.release();
        copies = null;
    }

    @Override
    public final void sendEmpty(int tag, int token, int flags) {
        if ((flags & MORE) != 0) InternalAccess.handle(pair).deferNextPost();
        post(scratchRegion, 0, 0, tag, token, flags | INLINE);
    }

    /** Sends a frame of zeros. It is signalled, so that an idle channel has no request outstanding. */
    final void sendZeros(int bytes) {
        post(deviceScratch, DeviceQueues.SCRATCH_BYTES, bytes, 0, 0, SIGNALED | SOLICITED);
    }

    private void post(Region region, long offset, int bytes, int tag, int token, int flags) {
        try {
            if (iwarp == null) {
                pair.trySendWithImmediate(idOf(token), region, offset, bytes, tag, nextFlags(flags));
            } else {
                iwarp.beginSend(tag).add(region, offset, bytes);
                iwarp.post(idOf(token), isSignaled(flags));
            }
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    private long idOf(int token) {
        return (long) token << Integer.SIZE | Integer.toUnsignedLong(blocksHeld);
    }

    private SendFlags nextFlags(int flags) {
        return SEND_FLAGS[isSignaled(flags) ? flags | SIGNALED : flags];
    }

    /** Counts a request. Only a completion frees blocks and places in the send queue, so some requests are signalled unasked. */
    private boolean isSignaled(int flags) {
        queues.markBusy();
        boolean isSignaled = (flags & SIGNALED) != 0
                || ++unsignaled >= signalInterval
                || (holdsUnsignaledBlocks && (flags & MORE) == 0);
        if (!isSignaled) return false;
        unsignaled = 0;
        holdsUnsignaledBlocks = false;
        return true;
    }

    /** An empty WRITE takes no receive, and needs no key. */
    @Override
    public final void ping(int token) {
        try {
            if (iwarp == null) pair.tryWrite(idOf(token), scratchRegion, 0, 0, NOWHERE, 0, nextFlags(SIGNALED));
            else iwarp.ping(idOf(token));
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    @Override
    public final void read(int token, Block target, long offset, int bytes, long remoteAddress, int remoteKey) {
        if (iwarp != null) {
            fail("The peer has offered its memory for reading, which no peer does on iWARP.");
            return;
        }
        Region region = target.region(queues.adapter);
        if (reads == null) reads = pair.newSendBatch(1);
        queues.markBusy();
        reads.read(idOf(token), remoteAddress, remoteKey).add(region, target.offset() + offset, bytes);
        try {
            reads.tryPost();
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    /** Lets the peer read a part of the block. The frame that carries the window's key may follow at once. */
    public final void bindForReading(int token, MemoryWindow window, Block block, long offset, int bytes) {
        Region region = block.region(queues.adapter);
        try {
            pair.tryBind(idOf(token), window, region, block.offset() + offset, bytes, nextFlags(0), READING);
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    /** Invalidates a window of the peer, whose listener hears nothing of that. */
    public final void invalidate(int token, int remoteKey) {
        try {
            pair.trySendWithInvalidate(idOf(token), scratchRegion, 0, 0, remoteKey, nextFlags(0));
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    /** Gives back the blocks of the request with this id and of all earlier ones, and returns the request's token. */
    final int onRequestEnded(long id) {
        int stillHeld = blocksHeld - (int) id;
        while (held.size() > stillHeld) held.remove().release();
        return (int) (id >>> Integer.SIZE);
    }

    @Override
    public final boolean holdsPoolMemory() {
        return !held.isEmpty();
    }

    @Override
    public final boolean isIdle() {
        return iwarp == null ? pair.sendRoom() == pair.sizes().sendDepth() : iwarp.isIdle();
    }

    /** The queue pair has closed. */
    final void releaseSendMemory() {
        if (iwarp != null) iwarp.close();
        if (gatherList != null) gatherList.releaseAll();
        cancelClaim();
        if (ownScratch != null) ownScratch.release();
        ownScratch = null;
        while (!held.isEmpty()) held.remove().release();
    }
}

package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Block;
import io.verbena.transport.Lease;
import java.lang.invoke.VarHandle;
import java.util.ArrayDeque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Fetches the chunks that a {@link RendezvousSender} has exposed, and their {@link LeaseValidityWord}. On shared memory
 * that is a copy within the call, and otherwise a READ whose completion comes in a later poll.
 */
final class RendezvousReceiver {
    /** How many bytes one pass over the deferred records may copy, so that other peers are not starved. */
    private static final int MAX_BYTES_PER_PASS = 2 << 20;

    /**
     * A message goes straight into a waiting caller's buffer in one pass, or not at all, so its size is limited too.
     */
    private static final int MAX_WHOLE_BYTES = 16 << 20;

    private final EndpointState shared;
    private final Session session;
    private final FrameWriter frameWriter;

    /** The channel, if the peer exposes its chunks through {@link ChunkWindows}. */
    private final @Nullable VerbsFrameChannel withWindows;

    private final ArrayDeque<DeferredRecord> reading = new ArrayDeque<>(1);

    /** The target of the read of the oldest message's validity word. */
    private @Nullable Block validityWord;

    private long budgetBytes;

    RendezvousReceiver(EndpointState shared, Session session, FrameWriter frameWriter) {
        this.shared = shared;
        this.session = session;
        this.frameWriter = frameWriter;
        this.withWindows = session.channelWithWindows();
    }

    void beginPass() {
        budgetBytes = MAX_BYTES_PER_PASS;
    }

    /** Reads the chunk, or begins to. Returns false if that has to wait. */
    boolean startChunk(DeferredRecord chunk, InboundLargeMessage large, Block target) {
        if (chunk.hasBeenRead) return true;
        try {
            if (withWindows != null && !withWindows.queues.tryRegister(target)) budgetBytes = 0;
        } catch (RdmaException unregistrable) {
            LargeMessageAllocator.refuse(large, unregistrable);
            return true;
        }
        if (budgetBytes > 0) return start(chunk, large, target, large.offset + chunk.position, chunk.bytes);
        shared.readyList.add(session);
        return false;
    }

    private boolean start(DeferredRecord part, InboundLargeMessage large, Block target, long offset, int bytes) {
        part.hasBeenRead = tryReadNow(part, target, offset, bytes);
        if (part.hasBeenRead) return true;
        if (!frameWriter.hasRoom()) return false;
        part.isBeingRead = true;
        large.reads++;
        reading.add(part);
        frameWriter.channel.read(frameWriter.readToken(), target, offset, bytes, part.address, part.key);
        return true;
    }

    private boolean tryReadNow(DeferredRecord part, Block target, long offset, int bytes) {
        if (!frameWriter.channel.tryReadNow(target, offset, bytes, part.address, part.key)) return false;
        budgetBytes -= bytes;
        return true;
    }

    /** Notes the completion of the oldest READ, and returns that READ's message. */
    InboundLargeMessage onRead() {
        DeferredRecord part = reading.remove();
        part.isBeingRead = false;
        part.hasBeenRead = true;
        InboundLargeMessage large = Objects.requireNonNull(part.large);
        large.reads--;
        return large;
    }

    /** Invalidates the chunk's window, if it has one, whether or not it has been read. Returns false if that has to wait. */
    boolean tryInvalidate(DeferredRecord chunk) {
        if (withWindows == null || chunk.isInvalidated) return true;
        if (!frameWriter.hasRoom()) return false;
        withWindows.invalidate(FrameWriter.NO_TOKEN, chunk.key);
        chunk.isInvalidated = true;
        return true;
    }

    /** Refuses the message if its sender has withdrawn it. Returns false while the word has not been read. */
    boolean checkValidityWord(DeferredRecord end, InboundLargeMessage large) {
        if (!end.hasBeenRead && large.target() != null) {
            Block word = leaseValidityWord();
            if (word == null) shared.readyList.addWhenPoolMayHaveRoom(session);
            else start(end, large, word, 0, LeaseValidityWord.BYTES);
            if (!end.hasBeenRead) return false;
        }
        if (validityWord == null) return true;
        if (large.target() != null && !LeaseValidityWord.isIntact(validityWord)) large.refusal = FrameTag.WITHDRAWN;
        validityWord.release();
        validityWord = null;
        return true;
    }

    private @Nullable Block leaseValidityWord() {
        if (validityWord == null) validityWord = shared.contextState.staging.tryLease(LeaseValidityWord.BYTES);
        // The word must be read after the chunks.
        VarHandle.acquireFence();
        return validityWord;
    }

    /**
     * Reads a whole message into the buffer of a blocked receiver, if that takes no waiting. The message is then
     * delivered in the same pass, so a receiver that times out never leaves half of a message in its buffer.
     *
     * @param records begins with all of the message's records, of which none has been started
     */
    @SuppressWarnings("ReferenceEquality")
    void tryReadWhole(InboundLargeMessage large, Iterable<DeferredRecord> records) {
        Lease buffer = large.size <= MAX_WHOLE_BYTES ? shared.waitingBuffer.apply(large.size) : null;
        if (buffer == null) return;
        Block target = InternalAccess.block(buffer, shared.contextState);
        long offset = InternalAccess.offset(buffer);
        try {
            for (DeferredRecord part : records) {
                if (part.large != large) break;
                if (!tryReadPartNow(part, target, offset)) return;
            }
        } catch (RdmaException _) {
            return; // The device cannot register the buffer, but the caller can copy the message there.
        }
        for (DeferredRecord part : records) part.hasBeenRead |= part.large == large;
        large.block = target.retain();
        large.offset = offset;
        large.hasAskedHandler = true;
    }

    private boolean tryReadPartNow(DeferredRecord part, Block target, long offset) {
        if (part.kind() == RecordFormat.CHUNK) return tryReadNow(part, target, offset + part.position, part.bytes);
        if (!part.hasValidityWord()) return part.kind() != RecordFormat.DATA;
        Block word = leaseValidityWord();
        return word != null && tryReadNow(part, word, 0, LeaseValidityWord.BYTES);
    }

    void release() {
        if (validityWord != null) validityWord.release();
        validityWord = null;
        reading.clear();
    }
}

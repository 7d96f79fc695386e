package io.verbena.messaging;

import io.verbena.base.Limit;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.util.CacheLines;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a flow, which consumes records in order. An EAGER or DATA record with nothing ahead of it is
 * consumed straight from its frame. Every other record is deferred: it is {@code waiting} until it can be started,
 * which allocates a buffer or posts a READ, and then {@code started} until it can be consumed.
 */
final class MessageReceiver {
    /** Reading further ahead of the handler would only push the buffers out of the cache. */
    private static final int MAX_BYTES_AHEAD = 2 << 20;
    /** A run of eager messages can lie on either side of each other record. */
    private static final int MAX_DEFERRED_RECORDS = 2 * SendWindow.MAX_NON_EAGER_RECORDS + 1;

    final DeferredRecordBuffer backlog;
    long delivered;
    long bytesDelivered;
    /** Whether the peer's FINISH has been consumed, and so all of its messages. */
    boolean hasPeerFinished;

    private final EndpointState shared;
    private final Session session;
    private final FrameWriter frameWriter;
    private final Peer peer;
    private final HandlerInvoker callbacks;
    private final Message message;
    private final LargeMessageAllocator allocator;
    private final RendezvousReceiver rendezvous;
    private final long defaultIdHigh;
    private final long maxMessageBytes;
    private final int maxChunkBytes;
    private final int requiredFlags;
    private final ArrayDeque<DeferredRecord> waiting = new ArrayDeque<>(1);
    private final ArrayDeque<DeferredRecord> started = new ArrayDeque<>(1);

    private long messagesSeen;
    /** The large message whose END has not arrived yet. */
    private @Nullable InboundLargeMessage incomplete;

    /** How many records are waiting or started. The data path reads this instead of the sizes of two queues. */
    private int deferredCount;

    /** The largest message that goes straight from its frame to the handler, or -1 while the fast path is off. */
    private long fastPathLimit;

    /** The same limit for a message without flags, which the reply flow never has. */
    private int plainLimit;

    /** The bytes of the records that have been started and not consumed. */
    private long bytesAhead;

    private boolean lacksBuffer;

    @SuppressWarnings("unused") // See CacheLines.takeForReading.
    private int prefetched;

    /** A message without an id gets {@code defaultIdHigh} and its number in the flow as its id. */
    MessageReceiver(EndpointState shared, Session session, FrameWriter frameWriter, long defaultIdHigh) {
        this.shared = shared;
        this.session = session;
        this.frameWriter = frameWriter;
        this.peer = session.peer;
        this.callbacks = shared.callbacks;
        this.message = shared.message;
        this.defaultIdHigh = defaultIdHigh;
        this.maxMessageBytes = shared.options.maxMessageBytes();
        this.maxChunkBytes = maxChunkBytesOn(frameWriter.channel.adapter());
        this.requiredFlags = frameWriter.isReplyFlow ? RecordFormat.REPLY : 0;
        this.backlog = new DeferredRecordBuffer(shared.contextState.backlogs);
        this.rendezvous = new RendezvousReceiver(shared, session, frameWriter);
        this.allocator =
                new LargeMessageAllocator(shared, session, frameWriter, () -> deferredCount > 0 ? null : incomplete);
        updateFastPath();
    }

    static int maxChunkBytesOn(Adapter adapter) {
        return adapter.fit(RecordFormat.MAX_CHUNK_BYTES, Limit.MESSAGE_BYTES);
    }

    boolean hasDeferred() {
        return deferredCount > 0;
    }

    boolean isInMidMessage() {
        return deferredCount > 0 || incomplete != null;
    }

    /** Returns whether records wait for this end's program, which has to resume the peer or to free memory. */
    boolean isHoldingBack() {
        return deferredCount > 0 && (isPaused() || lacksBuffer);
    }

    private boolean isPaused() {
        return session.isPaused && !frameWriter.isReplyFlow;
    }

    private boolean refuses(int flags) {
        return !shared.isAccepting && (flags & RecordFormat.REPLY) == 0;
    }

    /** Returns false on a protocol error. */
    boolean onFrame(MemorySegment memory, long offset, int length) {
        HandlerInvoker invoker = callbacks;
        Message plain = message;
        long end = offset + (length & -Long.BYTES);
        long at = offset;
        // Plain small messages are handled here, and no deeper, so that the JIT compiler can still inline the handler.
        while (at < end && session.isReceiving) {
            long header = memory.get(RecordFormat.WORD, at);
            int size = RecordFormat.bodyBytes(header);
            long next = at + RecordFormat.recordBytes(0, size);
            if (!RecordFormat.isPlainEager(header) || size > plainLimit || next > end) {
                at = onOtherRecord(header, memory, at, end);
                continue;
            }
            if (at == offset && next < end) prefetch(memory, size, next, end);
            plain.of(peer, 0, defaultIdHigh, messagesSeen++, size).at(memory, at + RecordFormat.HEADER_BYTES, null);
            countDelivery(size);
            invoker.onMessage(plain);
            at = next;
        }
        return at <= end;
    }

    /** Each record's place follows from the previous header, so short records would fetch their lines one by one. */
    private void prefetch(MemorySegment memory, int firstSize, long from, long to) {
        if (frameWriter.isSharedMemory && firstSize <= RecordFormat.MAX_SHORT_RECORD_BYTES)
            prefetched = CacheLines.takeForReading(memory, (int) from, (int) to);
    }

    /** Returns the offset of the next record, which is past {@code end} after a protocol error. */
    private long onOtherRecord(long header, MemorySegment memory, long at, long end) {
        long next = at + RecordFormat.recordBytes(header);
        if (next > end) return next;
        if (isFastPath(header) && shared.isIntact(header, memory, at)) {
            message.deadline = deadlineOnArrival(header, memory, at);
            callbacks.onMessage(consumeEager(header, memory, at, messagesSeen++));
            return next;
        }
        boolean isValid = onSlowPathRecord(header, memory, at);
        updateFastPath();
        return isValid ? next : Long.MAX_VALUE;
    }

    private boolean isFastPath(long header) {
        return RecordFormat.kind(header) == RecordFormat.EAGER
                && RecordFormat.bodyBytes(header) <= fastPathLimit
                && (RecordFormat.flags(header) & requiredFlags) == requiredFlags;
    }

    /** Must be called when the peer has been paused or resumed, or the endpoint has stopped accepting. */
    void updateFastPath() {
        fastPathLimit = isInMidMessage() || isPaused() || !shared.isAccepting ? -1 : maxMessageBytes;
        plainLimit = requiredFlags == 0 ? (int) Math.min(fastPathLimit, Integer.MAX_VALUE) : -1;
    }

    private boolean isAllowed(long header) {
        return RecordFormat.bodyBytes(header) <= maxMessageBytes
                && (RecordFormat.flags(header) & requiredFlags) == requiredFlags;
    }

    private long idHigh(int flags, MemorySegment memory, long at) {
        return (flags & RecordFormat.HAS_ID) == 0
                ? defaultIdHigh
                : memory.get(RecordFormat.WORD, at + RecordFormat.HEADER_BYTES);
    }

    private static long idLow(int flags, MemorySegment memory, long at, long number) {
        return (flags & RecordFormat.HAS_ID) == 0
                ? number
                : memory.get(RecordFormat.WORD, at + RecordFormat.HEADER_BYTES + Long.BYTES);
    }

    /** Turns the timeout of a record that has just arrived into a deadline, or returns 0 if it has none. */
    private long deadlineOnArrival(long header, MemorySegment memory, long at) {
        int flags = RecordFormat.flags(header);
        if ((flags & RecordFormat.HAS_TIMEOUT) == 0) return 0;
        long timeout = memory.get(RecordFormat.WORD, at + RecordFormat.timeoutOffset(flags));
        return shared.loop.now() + Math.clamp(timeout, 0, RecordFormat.MAX_TIMEOUT_NANOS);
    }

    /** Counts the record as consumed, and returns the message that the caller must pass to the handler. */
    private Message consumeEager(long header, MemorySegment memory, long at, long number) {
        int flags = RecordFormat.flags(header);
        int size = RecordFormat.bodyBytes(header);
        long idHigh = idHigh(flags, memory, at);
        long idLow = idLow(flags, memory, at, number);

        countDelivery(size);
        return message.of(peer, flags, idHigh, idLow, size).at(memory, at + RecordFormat.bodyOffset(flags), null);
    }

    /** The record counts as consumed before the handler runs, so that the handler's reply acknowledges it. */
    private void countDelivery(long size) {
        frameWriter.consumed++;
        delivered++;
        bytesDelivered += size;
    }

    private boolean onSlowPathRecord(long header, MemorySegment memory, long at) {
        if (deferredCount > MAX_DEFERRED_RECORDS) return false;
        InboundLargeMessage large = incomplete;
        int bodyBytes = RecordFormat.bodyBytes(header);
        long body = at + RecordFormat.bodyOffset(RecordFormat.flags(header));
        return switch (RecordFormat.kind(header)) {
            case RecordFormat.EAGER -> large == null && isAllowed(header) && deferEager(header, memory, at);
            case RecordFormat.ANNOUNCEMENT ->
                large == null && bodyBytes >= Long.BYTES && onAnnounced(header, memory, at);
            case RecordFormat.CHUNK ->
                large != null && bodyBytes >= RecordFormat.CHUNK_BODY_BYTES && onChunk(header, large, memory, body);
            case RecordFormat.DATA -> large != null && onData(header, large, memory, at);
            case RecordFormat.END -> {
                if (large == null || large.bytesSeen != large.size) yield false;
                DeferredRecord end = defer(header, large);
                if (end.hasValidityWord()) end.readAddress(memory, body);
                incomplete = null;
                yield true;
            }
            case RecordFormat.CANCEL -> {
                if (large == null) messagesSeen++;
                else large.isUnwanted = true;
                defer(header, large);
                incomplete = null;
                yield true;
            }
            case RecordFormat.FINISH -> {
                defer(header, null);
                yield large == null;
            }
            case RecordFormat.REQUEST_CANCEL -> large == null && onRequestCancelled(header, memory, at);
            default -> false;
        };
    }

    /** The handler hears at once, even of a paused peer, because the request was delivered before the notice was sent. */
    private boolean onRequestCancelled(long header, MemorySegment memory, long at) {
        int flags = RecordFormat.flags(header);
        if (flags != RecordFormat.HAS_ID || frameWriter.isReplyFlow != shared.isBlocking) return false;
        var id = new UUID(idHigh(flags, memory, at), idLow(flags, memory, at, 0));
        defer(header, null);
        callbacks.call(handler -> handler.onRequestCancelled(peer, id));
        return true;
    }

    private DeferredRecord defer(long header, @Nullable InboundLargeMessage large) {
        DeferredRecord record = shared.deferredRecordPool.take();
        record.header = header;
        record.large = large;
        record.bytes = record.messages = 0;
        record.isBeingRead = record.hasBeenRead = record.isInvalidated = false;
        waiting.add(record);
        deferredCount++;
        return record;
    }

    private boolean deferEager(long header, MemorySegment memory, long at) {
        if (!backlog.add(header, memory, at)) return false;
        int flags = RecordFormat.flags(header);
        // The stored record gets the deadline in place of its timeout, so that the time in the backlog counts.
        if ((flags & RecordFormat.HAS_TIMEOUT) != 0)
            backlog.setInLast(header, RecordFormat.timeoutOffset(flags), deadlineOnArrival(header, memory, at));
        DeferredRecord run = waiting.isEmpty() ? started.peekLast() : waiting.getLast();
        if (run == null || run.kind() != RecordFormat.EAGER) {
            run = defer(header, null);
            run.number = messagesSeen;
        }
        run.messages++;
        messagesSeen++;
        return true;
    }

    private boolean onAnnounced(long header, MemorySegment memory, long at) {
        int flags = RecordFormat.flags(header);
        long size = memory.get(RecordFormat.WORD, at + RecordFormat.bodyOffset(flags));
        incomplete = shared.largeMessagePool
                .take()
                .begin(flags, idHigh(flags, memory, at), idLow(flags, memory, at, messagesSeen++), size);
        incomplete.deadline = deadlineOnArrival(header, memory, at);
        defer(header, incomplete);
        return size > 0 && size <= maxMessageBytes && (flags & requiredFlags) == requiredFlags;
    }

    private boolean onChunk(long header, InboundLargeMessage large, MemorySegment memory, long body) {
        DeferredRecord chunk = defer(header, large);
        chunk.bytes = chunk.readAddress(memory, body);
        chunk.position = large.bytesSeen;
        large.bytesSeen += chunk.bytes;
        return chunk.bytes > 0 && chunk.bytes <= maxChunkBytes && large.bytesSeen <= large.size;
    }

    private boolean onData(long header, InboundLargeMessage large, MemorySegment memory, long at) {
        int bytes = RecordFormat.bodyBytes(header);
        long position = large.bytesSeen;
        large.bytesSeen += bytes;
        if (bytes == 0 || large.bytesSeen > large.size) return false;
        // Usually only the announcement is ahead. Consuming it now saves copying the data to the backlog.
        if (deferredCount > 0) advance();
        if (deferredCount == 0) {
            copyData(header, large, position, memory, at);
            frameWriter.consumed++;
            return true;
        }
        if (!backlog.add(header, memory, at)) return false;
        DeferredRecord data = defer(header, large);
        data.position = position;
        data.bytes = bytes;
        return true;
    }

    private void copyData(long header, InboundLargeMessage large, long position, MemorySegment memory, long at) {
        Block target = large.target();
        if (target == null) return;
        if (!shared.isIntact(header, memory, at)) large.refusal = FrameTag.CORRUPT;
        long body = at + RecordFormat.bodyOffset(RecordFormat.flags(header));
        MemorySegment.copy(memory, body, target.segment(), large.offset + position, RecordFormat.bodyBytes(header));
    }

    void onRead() {
        InboundLargeMessage large = rendezvous.onRead();
        if (large.reads == 0 && large.onReleased != null) allocator.release(large);
    }

    /** Starts and consumes deferred records, as far as possible. Returns the work done. */
    int advance() {
        int work = 0;
        rendezvous.beginPass();
        while (session.isReceiving) {
            if (!started.isEmpty() && consume(started.element())) {
                if (started.element().messages == 0) recycle(started.remove());
            } else if (!waiting.isEmpty() && start(waiting.element())) {
                bytesAhead += waiting.element().bytes;
                started.add(waiting.remove());
            } else {
                break;
            }
            work++;
        }
        backlog.trim();
        updateFastPath();
        return work;
    }

    private void recycle(DeferredRecord done) {
        deferredCount--;
        bytesAhead -= done.bytes;
        done.large = null;
        shared.deferredRecordPool.put(done);
    }

    private boolean start(DeferredRecord record) {
        InboundLargeMessage large = record.large;
        int kind = record.kind();
        if (large == null || (kind != RecordFormat.ANNOUNCEMENT && kind != RecordFormat.CHUNK)) return true;
        if (bytesAhead >= MAX_BYTES_AHEAD) return false;
        if (kind == RecordFormat.ANNOUNCEMENT) return startLargeMessage(large);
        Block target = large.target();
        return target == null || rendezvous.startChunk(record, large, target);
    }

    private boolean startLargeMessage(InboundLargeMessage large) {
        // Delivering an earlier message may pause this peer, and a paused peer should hold little of the pool.
        if (isPaused()) allocator.stopWaiting();
        if (isPaused() || (large.size > MAX_BYTES_AHEAD && !started.isEmpty())) return false;
        if (refuses(large.flags)) large.refusal = FrameTag.NOT_ACCEPTING;
        if (shared.isBlocking && isWholeAndNext(large)) rendezvous.tryReadWhole(large, waiting);
        lacksBuffer = !allocator.find(large);
        return !lacksBuffer;
    }

    @SuppressWarnings("ReferenceEquality")
    private boolean isWholeAndNext(InboundLargeMessage large) {
        return large != incomplete
                && started.isEmpty()
                && large.needsBlock()
                && (large.flags & RecordFormat.REPLY) == 0;
    }

    /** Returns false if the record has to wait. Each call consumes only one message of a run of eager messages. */
    private boolean consume(DeferredRecord record) {
        if (record.large != null) return !record.isBeingRead && consumePart(record, record.large);
        if (record.kind() == RecordFormat.EAGER) return !isPaused() && consumeDeferredEager(record);
        hasPeerFinished |= record.kind() == RecordFormat.FINISH;
        frameWriter.consumed++;
        return true;
    }

    private boolean consumeDeferredEager(DeferredRecord run) {
        MemorySegment memory = backlog.memory();
        int at = backlog.head();
        long header = memory.get(RecordFormat.WORD, at);
        int flags = RecordFormat.flags(header);
        int refusal = refuses(flags)
                ? FrameTag.NOT_ACCEPTING
                : shared.isIntact(header, memory, at) ? FrameTag.NONE : FrameTag.CORRUPT;
        if (refusal != FrameTag.NONE && !consumeAndRefuse(refusal)) return false;
        backlog.remove(RecordFormat.recordBytes(header));
        run.messages--;
        long number = run.number++;
        if ((flags & RecordFormat.HAS_TIMEOUT) != 0)
            message.deadline = memory.get(RecordFormat.WORD, at + (long) RecordFormat.timeoutOffset(flags));
        if (refusal == FrameTag.NONE) callbacks.onMessage(consumeEager(header, memory, at, number));
        return true;
    }

    private boolean consumePart(DeferredRecord part, InboundLargeMessage large) {
        if (part.kind() == RecordFormat.CHUNK && !rendezvous.tryInvalidate(part)) return false;
        if (!verifyPart(part, large)) return false;
        Block target = large.target();
        if (part.kind() == RecordFormat.END && target != null) {
            if (isPaused()) return false;
            large.isSupplied = false;
            countDelivery(large.size);
            callbacks.onMessage(allocator.describe(large).at(target.readOnly, large.offset, target));
        } else if (large.refusal != FrameTag.NONE && !large.hasSentRefusal) {
            if (!consumeAndRefuse(large.refusal)) return false;
            large.hasSentRefusal = true;
        } else {
            frameWriter.consumed++;
        }
        // The sender can refill a chunk's block while the next chunk is being read.
        if (part.kind() == RecordFormat.CHUNK && large.size > part.bytes) frameWriter.tryAcknowledge();
        if (part.kind() == RecordFormat.DATA) backlog.remove(RecordFormat.recordBytes(part.header));
        if (part.kind() == RecordFormat.END || part.kind() == RecordFormat.CANCEL) {
            allocator.release(large);
            shared.largeMessagePool.put(large);
        }
        return true;
    }

    /** Copies and verifies the part's bytes, which may refuse the message. Returns false if the part has to wait. */
    private boolean verifyPart(DeferredRecord part, InboundLargeMessage large) {
        Block target = large.target();
        if (part.kind() == RecordFormat.DATA) {
            copyData(part.header, large, part.position, backlog.memory(), backlog.head());
        } else if (part.kind() == RecordFormat.CHUNK && target != null) {
            if (!shared.isIntact(part.header, target.segment(), large.offset + part.position, part.bytes))
                large.refusal = FrameTag.CORRUPT;
        } else if (part.kind() == RecordFormat.END) {
            if (target != null && refuses(large.flags)) large.refusal = FrameTag.NOT_ACCEPTING;
            return !part.hasValidityWord() || rendezvous.checkValidityWord(part, large);
        }
        return true;
    }

    private boolean consumeAndRefuse(int control) {
        if (!frameWriter.makeRoomForControl()) return false;
        frameWriter.consumed++;
        frameWriter.sendControl(control);
        return true;
    }

    /** Returns the large messages that have been announced and have not ended, with duplicates. */
    private Stream<InboundLargeMessage> largeMessages() {
        return Stream.concat(
                        Stream.concat(started.stream(), waiting.stream()).map(record -> record.large),
                        Stream.ofNullable(incomplete))
                .filter(Objects::nonNull);
    }

    /**
     * Drops the message with this id that is arriving in the handler's buffer, and runs {@code then} once nothing
     * writes to the buffer any more. Returns false if there is no such message.
     */
    boolean discard(UUID id, Runnable then) {
        InboundLargeMessage large = largeMessages()
                .filter(each -> each.isSupplied && id.equals(new UUID(each.idHigh, each.idLow)))
                .findFirst()
                .orElse(null);
        if (large == null) return false;
        large.isSupplied = false;
        large.isUnwanted = true;
        large.onReleased = then;
        if (large.reads == 0) allocator.release(large);
        return true;
    }

    /** Frees all buffers once the channel has closed. The peer reports the undelivered messages as failed. */
    void release() {
        largeMessages().toList().forEach(allocator::release);
        allocator.close();
        rendezvous.release();
        incomplete = null;
        backlog.release();
        waiting.clear();
        started.clear();
    }
}

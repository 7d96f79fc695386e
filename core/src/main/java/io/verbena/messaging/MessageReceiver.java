package io.verbena.messaging;

import io.verbena.internal.pool.Block;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a flow. Records are consumed in order. A small message or data that nothing is ahead of is
 * consumed straight from its frame; all else waits here, first to be started and then to be consumed.
 */
final class MessageReceiver {
    /** Reading further ahead of the handler would only push the buffers out of the cache. */
    private static final int MAX_BYTES_AHEAD = 2 << 20;
    /** A run of small messages can lie on either side of each other record. */
    private static final int MAX_ARRIVALS = 2 * MessagingProtocol.MAX_PART_RECORDS + 1;

    final DeferredRecordBuffer backlog;
    long delivered;
    long bytesDelivered;
    /** The peer has said that it has no more messages, and all have been consumed. */
    boolean hasFinished;

    private final EndpointState shared;
    private final Session session;
    private final FrameWriter frames;
    private final LargeMessageAllocator buffers;
    private final long serial;
    private final long limit;
    private final int requiredFlags;
    private final ArrayDeque<DeferredRecord> waiting = new ArrayDeque<>(1);
    private final ArrayDeque<DeferredRecord> started = new ArrayDeque<>(1);
    private final ArrayDeque<DeferredRecord> reading = new ArrayDeque<>(1);
    private long messagesSeen;
    /** The message whose parts are still coming. */
    private @Nullable InboundLargeMessage incomplete;
    /** Where the oldest message's {@link LeaseGuard} is read to. */
    private @Nullable Block guardCopy;

    /** How many arrivals are waiting or started. */
    private int pending;

    /** The largest message that goes straight from its frame to the handler, or -1 while none does. */
    private long directLimit;

    private long bytesAhead;
    private boolean lacksBuffer;

    /** The serial is the first half of the ids that the sender leaves open. The second counts its messages. */
    MessageReceiver(EndpointState shared, Session session, FrameWriter frames, long serial) {
        this.shared = shared;
        this.session = session;
        this.frames = frames;
        this.serial = serial;
        this.limit = shared.options.maxMessageBytes();
        this.requiredFlags = frames.isReplyFlow ? MessagingProtocol.REPLY : 0;
        this.backlog = new DeferredRecordBuffer(shared.contextState.backlogs);
        this.buffers = new LargeMessageAllocator(shared, session, frames, () -> pending > 0 ? null : incomplete);
        updateDirectLimit();
    }

    boolean hasPending() {
        return pending > 0;
    }

    boolean isInMidMessage() {
        return pending > 0 || incomplete != null;
    }

    /** Whether records wait for this end's program, which has to resume the peer or to free memory. */
    boolean isHolding() {
        return pending > 0 && (isPaused() || lacksBuffer);
    }

    private boolean isPaused() {
        return session.isPaused && !frames.isReplyFlow;
    }

    private boolean refuses(int flags) {
        return !shared.isAccepting && (flags & MessagingProtocol.REPLY) == 0;
    }

    /** Returns false if the frame breaks the protocol. */
    boolean onFrame(MemorySegment memory, long offset, int length) {
        HandlerInvoker callbacks = shared.callbacks;
        long end = offset + (length & -Long.BYTES);
        for (long at = offset; at < end && session.isReceiving(); ) {
            long header = memory.get(MessagingProtocol.WORD, at);
            long next = at + MessagingProtocol.recordBytes(header);
            if (next > end) return false;
            if (isDirect(header) && shared.isIntact(header, memory, at)) {
                // The handler is called from here, because the JIT compiler inlines only so deep into what it sends.
                callbacks.onMessage(consumeSmall(header, memory, at, messagesSeen++));
            } else {
                boolean isSound = onIndirect(header, memory, at);
                updateDirectLimit();
                if (!isSound) return false;
            }
            at = next;
        }
        return true;
    }

    private boolean isDirect(long header) {
        return MessagingProtocol.kind(header) == MessagingProtocol.WHOLE
                && MessagingProtocol.bodyBytes(header) <= directLimit
                && (MessagingProtocol.flags(header) & requiredFlags) == requiredFlags;
    }

    /** Call it when the peer has been paused or resumed, or the endpoint has stopped accepting. */
    void updateDirectLimit() {
        directLimit = isInMidMessage() || isPaused() || !shared.isAccepting ? -1 : limit;
    }

    private boolean isAllowed(long header) {
        return MessagingProtocol.bodyBytes(header) <= limit
                && (MessagingProtocol.flags(header) & requiredFlags) == requiredFlags;
    }

    private long idHigh(int flags, MemorySegment memory, long at) {
        return (flags & MessagingProtocol.HAS_ID) == 0
                ? serial
                : memory.get(MessagingProtocol.WORD, at + MessagingProtocol.HEADER_BYTES);
    }

    private static long idLow(int flags, MemorySegment memory, long at, long number) {
        return (flags & MessagingProtocol.HAS_ID) == 0
                ? number
                : memory.get(MessagingProtocol.WORD, at + MessagingProtocol.HEADER_BYTES + Long.BYTES);
    }

    /** Returns the message, for the handler. */
    private Message consumeSmall(long header, MemorySegment memory, long at, long number) {
        int flags = MessagingProtocol.flags(header);
        int size = MessagingProtocol.bodyBytes(header);
        long idHigh = idHigh(flags, memory, at);
        long idLow = idLow(flags, memory, at, number);
        Message message = shared.message;
        Peer peer = session.peer;
        countDelivery(size);
        return message.of(peer, flags, idHigh, idLow, size).at(memory, at + MessagingProtocol.bodyOffset(flags), null);
    }

    /** The record counts as consumed before the handler runs, so that a reply from within the handler acknowledges it. */
    private void countDelivery(long size) {
        frames.consumed++;
        delivered++;
        bytesDelivered += size;
    }

    private boolean onIndirect(long header, MemorySegment memory, long at) {
        if (pending > MAX_ARRIVALS) return false;
        InboundLargeMessage transfer = incomplete;
        int bodyBytes = MessagingProtocol.bodyBytes(header);
        long body = at + MessagingProtocol.bodyOffset(MessagingProtocol.flags(header));
        return switch (MessagingProtocol.kind(header)) {
            case MessagingProtocol.WHOLE -> transfer == null && isAllowed(header) && deferWhole(header, memory, at);
            case MessagingProtocol.ANNOUNCEMENT ->
                transfer == null && bodyBytes >= Long.BYTES && onAnnounced(header, memory, at);
            case MessagingProtocol.PIECE ->
                transfer != null
                        && bodyBytes >= MessagingProtocol.PIECE_BODY_BYTES
                        && onPiece(header, transfer, memory, body);
            case MessagingProtocol.DATA -> transfer != null && onData(header, transfer, memory, at);
            case MessagingProtocol.END -> {
                if (transfer == null || transfer.offered != transfer.size) yield false;
                DeferredRecord end = defer(header, transfer);
                if (bodyBytes >= MessagingProtocol.GUARD_BODY_BYTES) end.readAddress(memory, body);
                incomplete = null;
                yield true;
            }
            case MessagingProtocol.VOID -> {
                if (transfer == null) messagesSeen++;
                else transfer.isUnwanted = true;
                defer(header, transfer);
                incomplete = null;
                yield true;
            }
            case MessagingProtocol.FINISH -> {
                defer(header, null);
                yield transfer == null;
            }
            default -> false;
        };
    }

    private DeferredRecord defer(long header, @Nullable InboundLargeMessage transfer) {
        DeferredRecord arrival = shared.spareArrivals.take();
        arrival.header = header;
        arrival.transfer = transfer;
        arrival.bytes = arrival.messages = 0;
        arrival.isBeingRead = arrival.hasBeenRead = false;
        waiting.add(arrival);
        pending++;
        return arrival;
    }

    private boolean deferWhole(long header, MemorySegment memory, long at) {
        if (!backlog.add(memory, at, MessagingProtocol.recordBytes(header))) return false;
        DeferredRecord run = waiting.isEmpty() ? started.peekLast() : waiting.getLast();
        if (run == null || run.kind() != MessagingProtocol.WHOLE) {
            run = defer(header, null);
            run.number = messagesSeen;
        }
        run.messages++;
        messagesSeen++;
        return true;
    }

    private boolean onAnnounced(long header, MemorySegment memory, long at) {
        int flags = MessagingProtocol.flags(header);
        long size = memory.get(MessagingProtocol.WORD, at + MessagingProtocol.bodyOffset(flags));
        incomplete = shared.transfers
                .take()
                .begin(flags, idHigh(flags, memory, at), idLow(flags, memory, at, messagesSeen++), size);
        defer(header, incomplete);
        return size > 0 && size <= limit && (flags & requiredFlags) == requiredFlags;
    }

    private boolean onPiece(long header, InboundLargeMessage transfer, MemorySegment memory, long body) {
        DeferredRecord piece = defer(header, transfer);
        piece.bytes = piece.readAddress(memory, body);
        piece.position = transfer.offered;
        transfer.offered += piece.bytes;
        return piece.bytes > 0 && piece.bytes <= session.pieceLimit() && transfer.offered <= transfer.size;
    }

    private boolean onData(long header, InboundLargeMessage transfer, MemorySegment memory, long at) {
        int bytes = MessagingProtocol.bodyBytes(header);
        long position = transfer.offered;
        transfer.offered += bytes;
        if (bytes == 0 || transfer.offered > transfer.size) return false;
        // The announcement is most likely all that is ahead, and consuming it spares the data a copy.
        if (pending > 0) advance();
        if (pending == 0) {
            place(header, transfer, position, memory, at);
            frames.consumed++;
            return true;
        }
        if (!backlog.add(memory, at, MessagingProtocol.recordBytes(header))) return false;
        DeferredRecord data = defer(header, transfer);
        data.position = position;
        data.bytes = bytes;
        return true;
    }

    private void place(long header, InboundLargeMessage transfer, long position, MemorySegment memory, long at) {
        Block target = transfer.target();
        if (target == null) return;
        if (!shared.isIntact(header, memory, at)) transfer.refusal = MessagingProtocol.CORRUPT;
        long body = at + MessagingProtocol.bodyOffset(MessagingProtocol.flags(header));
        MemorySegment.copy(
                memory, body, target.segment(), transfer.offset + position, MessagingProtocol.bodyBytes(header));
    }

    void onRead() {
        DeferredRecord part = reading.remove();
        part.isBeingRead = false;
        part.hasBeenRead = true;
        InboundLargeMessage transfer = Objects.requireNonNull(part.transfer);
        if (--transfer.reads == 0 && transfer.onReleased != null) buffers.release(transfer);
    }

    /** Starts and consumes what it can. Returns the work done. */
    int advance() {
        int work = 0;
        while (session.isReceiving()) {
            if (!started.isEmpty() && consume(started.element())) {
                if (started.element().messages == 0) finish(started.remove());
            } else if (!waiting.isEmpty() && start(waiting.element())) {
                bytesAhead += waiting.element().bytes;
                started.add(waiting.remove());
            } else {
                break;
            }
            work++;
        }
        backlog.trim();
        updateDirectLimit();
        return work;
    }

    private void finish(DeferredRecord done) {
        pending--;
        bytesAhead -= done.bytes;
        done.transfer = null;
        shared.spareArrivals.put(done);
    }

    private boolean start(DeferredRecord arrival) {
        InboundLargeMessage transfer = arrival.transfer;
        if (transfer == null
                || (arrival.kind() != MessagingProtocol.ANNOUNCEMENT && arrival.kind() != MessagingProtocol.PIECE))
            return true;
        if (bytesAhead >= MAX_BYTES_AHEAD) return false;
        if (arrival.kind() == MessagingProtocol.ANNOUNCEMENT) return startTransfer(transfer);
        Block target = transfer.target();
        return target == null || tryRead(arrival, transfer, target, transfer.offset + arrival.position, arrival.bytes);
    }

    private boolean startTransfer(InboundLargeMessage transfer) {
        // Delivering a message ahead of it may pause this peer, which should then hold little of the pool.
        if (isPaused()) buffers.stopWaiting();
        if (isPaused() || (transfer.size > MAX_BYTES_AHEAD && !started.isEmpty())) return false;
        if (refuses(transfer.flags)) transfer.refusal = MessagingProtocol.NOT_ACCEPTING;
        lacksBuffer = !buffers.find(transfer);
        return !lacksBuffer;
    }

    private boolean tryRead(DeferredRecord part, InboundLargeMessage transfer, Block target, long offset, int bytes) {
        if (!frames.hasRoom()) return false;
        part.isBeingRead = true;
        transfer.reads++;
        reading.add(part);
        frames.channel.read(frames.readToken(), target, offset, bytes, part.address, part.key);
        return true;
    }

    /** Returns false if it has to wait. Of a run of small messages it consumes one. */
    private boolean consume(DeferredRecord arrival) {
        if (arrival.transfer != null) return !arrival.isBeingRead && consumePart(arrival, arrival.transfer);
        if (arrival.kind() == MessagingProtocol.WHOLE) return !isPaused() && consumeWhole(arrival);
        hasFinished |= arrival.kind() == MessagingProtocol.FINISH;
        frames.consumed++;
        return true;
    }

    private boolean consumeWhole(DeferredRecord run) {
        MemorySegment memory = backlog.memory();
        int at = backlog.head();
        long header = memory.get(MessagingProtocol.WORD, at);
        int refusal = refuses(MessagingProtocol.flags(header))
                ? MessagingProtocol.NOT_ACCEPTING
                : shared.isIntact(header, memory, at) ? MessagingProtocol.PLAIN : MessagingProtocol.CORRUPT;
        if (refusal != MessagingProtocol.PLAIN && !consumeRefusing(refusal)) return false;
        backlog.remove(MessagingProtocol.recordBytes(header));
        run.messages--;
        long number = run.number++;
        if (refusal == MessagingProtocol.PLAIN) shared.callbacks.onMessage(consumeSmall(header, memory, at, number));
        return true;
    }

    private boolean consumePart(DeferredRecord part, InboundLargeMessage transfer) {
        if (!check(part, transfer)) return false;
        Block target = transfer.target();
        if (part.kind() == MessagingProtocol.END && target != null) {
            if (isPaused()) return false;
            transfer.isSupplied = false;
            countDelivery(transfer.size);
            shared.callbacks.onMessage(buffers.describe(transfer).at(target.readOnly, transfer.offset, target));
        } else if (transfer.refusal != MessagingProtocol.PLAIN && !transfer.hasToldRefusal) {
            if (!consumeRefusing(transfer.refusal)) return false;
            transfer.hasToldRefusal = true;
        } else {
            frames.consumed++;
        }
        if (part.kind() == MessagingProtocol.DATA) backlog.remove(MessagingProtocol.recordBytes(part.header));
        if (part.kind() == MessagingProtocol.END || part.kind() == MessagingProtocol.VOID) {
            buffers.release(transfer);
            shared.transfers.put(transfer);
        }
        return true;
    }

    /** Places and checks the part's bytes, which may refuse the message. Returns false if it has to wait. */
    private boolean check(DeferredRecord part, InboundLargeMessage transfer) {
        Block target = transfer.target();
        if (part.kind() == MessagingProtocol.DATA) {
            place(part.header, transfer, part.position, backlog.memory(), backlog.head());
        } else if (part.kind() == MessagingProtocol.PIECE && target != null) {
            if (!shared.isIntact(part.header, target.segment(), transfer.offset + part.position, part.bytes))
                transfer.refusal = MessagingProtocol.CORRUPT;
        } else if (part.kind() == MessagingProtocol.END) {
            if (target != null && refuses(transfer.flags)) transfer.refusal = MessagingProtocol.NOT_ACCEPTING;
            return MessagingProtocol.bodyBytes(part.header) < MessagingProtocol.GUARD_BODY_BYTES
                    || checkGuard(part, transfer);
        }
        return true;
    }

    private boolean checkGuard(DeferredRecord end, InboundLargeMessage transfer) {
        if (!end.hasBeenRead && transfer.target() != null) {
            if (guardCopy == null) guardCopy = shared.contextState.staging.tryLease(LeaseGuard.BYTES);
            VarHandle.acquireFence();
            if (guardCopy == null) shared.readyList.addWhenPoolMayHaveRoom(session);
            else tryRead(end, transfer, guardCopy, 0, LeaseGuard.BYTES);
            return false;
        }
        if (guardCopy == null) return true;
        if (transfer.target() != null && !LeaseGuard.isIntact(guardCopy))
            transfer.refusal = MessagingProtocol.WITHDRAWN;
        guardCopy.release();
        guardCopy = null;
        return true;
    }

    private boolean consumeRefusing(int notice) {
        if (!frames.hasRoom()) return false;
        frames.consumed++;
        frames.notify(notice);
        return true;
    }

    /** The large messages that have been announced and not finished. Some come more than once. */
    private Stream<InboundLargeMessage> transfers() {
        return Stream.concat(
                        Stream.concat(started.stream(), waiting.stream()).map(arrival -> arrival.transfer),
                        Stream.ofNullable(incomplete))
                .filter(Objects::nonNull);
    }

    /**
     * Drops the message with this id that is arriving in the handler's buffer, and runs {@code then} once nothing writes
     * there any more. Returns false if there is none.
     */
    boolean discard(UUID id, Runnable then) {
        InboundLargeMessage transfer = transfers()
                .filter(each -> each.isSupplied && id.equals(new UUID(each.idHigh, each.idLow)))
                .findFirst()
                .orElse(null);
        if (transfer == null) return false;
        transfer.isSupplied = false;
        transfer.isUnwanted = true;
        transfer.onReleased = then;
        if (transfer.reads == 0) buffers.release(transfer);
        return true;
    }

    /** Once the connection has been retired. What was not delivered has not been acknowledged either. */
    void release() {
        transfers().toList().forEach(buffers::release);
        buffers.close();
        if (guardCopy != null) guardCopy.release();
        guardCopy = null;
        incomplete = null;
        backlog.release();
        List.of(waiting, started, reading).forEach(ArrayDeque::clear);
    }
}

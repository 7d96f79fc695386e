package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.link.Loop;
import io.verbena.mesh.Connection;
import io.verbena.mesh.Dock;
import io.verbena.site.Block;
import io.verbena.site.Pool;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a session. Records are consumed in order. A small message that nothing is ahead of goes
 * straight from its frame to the handler; all else waits here, first to be started and then to be consumed.
 */
final class Inbox {
    /** Reading further ahead of the handler would only push the buffers out of the cache. */
    private static final int MOST_BYTES_AHEAD = 2 << 20;

    long delivered;
    long bytesDelivered;
    /** The peer has said that it has no more messages, and all have been consumed. */
    boolean hasFinished;

    private final Hub hub;
    private final Session session;
    private final Frames frames;
    private final long serial;
    private final long limit;
    private final ArrayDeque<Arrival> waiting = new ArrayDeque<>(1);
    private final ArrayDeque<Arrival> started = new ArrayDeque<>(1);
    private final ArrayDeque<Arrival> reading = new ArrayDeque<>(1);
    private final Loop.Timer stallWatch;
    private long consumedAtLook;
    private long shortagesAtLook;
    private long messagesSeen;
    /** The message whose pieces are still coming. */
    private @Nullable Transfer incomplete;

    private int backlog;
    private int backlogBytes;
    private long bytesAhead;

    /** The serial is the first half of the ids that the sender leaves open. The second counts its messages. */
    Inbox(Hub hub, Session session, Frames frames, long serial) {
        this.hub = hub;
        this.session = session;
        this.frames = frames;
        this.serial = serial;
        this.limit = hub.options.maxMessageBytes();
        this.stallWatch = hub.loop.newTimer(this::onStallWatch);
    }

    boolean hasBacklog() {
        return backlog > 0;
    }

    boolean isInMidMessage() {
        return backlog > 0 || incomplete != null;
    }

    /** Returns false if the frame breaks the protocol. */
    boolean onFrame(MemorySegment memory, long offset, int length) {
        long end = offset + length;
        for (long at = offset; at < end && session.isReceiving(); ) {
            if (end - at < Wire.HEADER_BYTES) return false;
            long header = memory.get(Wire.WORD, at);
            int flags = Wire.flags(header);
            long next = at + Wire.recordBytes(flags, Wire.bodyBytes(header));
            if (next > end) return false;
            boolean hasId = (flags & Wire.HAS_ID) != 0;
            long idHigh = hasId ? memory.get(Wire.WORD, at + Wire.HEADER_BYTES) : serial;
            long idLow = hasId ? memory.get(Wire.WORD, at + Wire.HEADER_BYTES + Long.BYTES) : messagesSeen;
            long body = at + Wire.bodyOffset(flags);
            if (isDirect(header) && isIntact(header, memory, body, Wire.bodyBytes(header))) {
                messagesSeen++;
                frames.consumed++;
                deliver(hub.message
                        .of(session.peer, flags, idHigh, idLow, Wire.bodyBytes(header))
                        .at(memory, body, null));
            } else if (!hold(header, idHigh, idLow, memory, body)) {
                return false;
            }
            at = next;
        }
        return true;
    }

    private boolean isDirect(long header) {
        return Wire.kind(header) == Wire.WHOLE
                && !isInMidMessage()
                && !session.isPaused
                && Wire.bodyBytes(header) <= limit;
    }

    private boolean isIntact(long header, MemorySegment memory, long offset, int bytes) {
        return (Wire.flags(header) & Wire.HAS_CHECKSUM) == 0
                || hub.checksum(memory, offset, bytes) == Wire.checksum(header);
    }

    /** The record counts as consumed already, so that a reply from within the handler acknowledges it. */
    private void deliver(Message message) {
        delivered++;
        bytesDelivered += message.size();
        hub.callbacks.onMessage(message);
    }

    private boolean hold(long header, long idHigh, long idLow, MemorySegment memory, long body) {
        int bodyBytes = Wire.bodyBytes(header);
        backlogBytes += bodyBytes;
        if (backlog == Wire.MOST_RECORDS || backlogBytes > Wire.MOST_FRAMES * Dock.FRAME_BYTES) return false;
        Arrival arrival = hub.arrivals.take();
        arrival.header = header;
        arrival.idHigh = idHigh;
        arrival.idLow = idLow;
        arrival.transfer = incomplete;
        arrival.bytes = 0;
        arrival.isBeingRead = arrival.hasBeenRead = false;
        waiting.add(arrival);
        backlog++;
        return switch (arrival.kind()) {
            case Wire.WHOLE -> {
                MemorySegment.copy(memory, body, arrival.copy.atLeast(bodyBytes), 0, bodyBytes);
                messagesSeen++;
                yield incomplete == null && bodyBytes <= limit;
            }
            case Wire.ANNOUNCEMENT ->
                incomplete == null && bodyBytes >= Long.BYTES && onAnnounced(arrival, memory.get(Wire.WORD, body));
            case Wire.PIECE ->
                incomplete != null && bodyBytes >= Wire.PIECE_BODY_BYTES && onPiece(arrival, incomplete, memory, body);
            case Wire.VOID -> {
                if (incomplete == null) messagesSeen++;
                incomplete = null;
                yield true;
            }
            case Wire.FINISH -> incomplete == null;
            default -> false;
        };
    }

    private boolean onAnnounced(Arrival arrival, long size) {
        messagesSeen++;
        incomplete = hub.transfers.take().begin(Wire.flags(arrival.header), arrival.idHigh, arrival.idLow, size);
        arrival.transfer = incomplete;
        return size > 0 && size <= limit;
    }

    private boolean onPiece(Arrival piece, Transfer transfer, MemorySegment memory, long body) {
        long bytesAndKey = memory.get(Wire.WORD, body + Long.BYTES);
        piece.address = memory.get(Wire.WORD, body);
        piece.key = (int) bytesAndKey;
        piece.bytes = (int) (bytesAndKey >>> 32);
        piece.position = transfer.offered;
        if (piece.bytes <= 0 || piece.bytes > Math.min(transfer.size - transfer.offered, session.pieceLimit()))
            return false;
        transfer.offered += piece.bytes;
        if (transfer.offered == transfer.size) incomplete = null;
        return true;
    }

    void onRead() {
        Arrival piece = reading.remove();
        piece.isBeingRead = false;
        piece.hasBeenRead = true;
    }

    /** Starts and consumes what it can. Returns the work done. */
    int advance() {
        int work = 0;
        while (session.isReceiving()) {
            if (!started.isEmpty() && consume(started.element())) {
                Arrival done = started.remove();
                backlog--;
                backlogBytes -= Wire.bodyBytes(done.header);
                bytesAhead -= done.bytes;
                done.transfer = null;
                hub.arrivals.put(done);
            } else if (!waiting.isEmpty() && start(waiting.element())) {
                bytesAhead += waiting.element().bytes;
                started.add(waiting.remove());
            } else {
                break;
            }
            work++;
        }
        return work;
    }

    private boolean start(Arrival arrival) {
        Transfer transfer = arrival.transfer;
        if (transfer == null || arrival.kind() == Wire.VOID) return true;
        if (bytesAhead >= MOST_BYTES_AHEAD) return false;
        if (arrival.kind() == Wire.ANNOUNCEMENT) {
            // Delivering a message ahead of it may pause this peer, which should then hold little of the pool.
            boolean isDue = transfer.size <= MOST_BYTES_AHEAD || started.isEmpty();
            return isDue && !session.isPaused && findBuffer(transfer);
        }
        Block block = transfer.block;
        if (block == null || transfer.refusal != Wire.PLAIN) return true;
        Connection connection = frames.connection;
        if (!connection.hasRoom()) return false;
        long offset = block.offset() + transfer.offset + arrival.position;
        arrival.isBeingRead = true;
        reading.add(arrival);
        connection.read(
                Frames.READ,
                block.region(connection.dock.adapter),
                offset,
                arrival.bytes,
                arrival.address,
                arrival.key);
        return true;
    }

    /** Returns false while it has to wait for the pool. */
    private boolean findBuffer(Transfer transfer) {
        if (!transfer.hasAskedHandler) hub.callbacks.askForBuffer(describe(transfer), transfer, hub.site);
        transfer.hasAskedHandler = true;
        Pool pool = hub.site.arrivals;
        try {
            if (transfer.block == null && transfer.size > pool.capacity()) transfer.refusal = Wire.NO_BUFFER;
            if (transfer.refusal != Wire.PLAIN) return true;
            if (transfer.block == null) transfer.block = pool.tryLease(transfer.size);
            if (transfer.block != null) transfer.block.region(frames.connection.dock.adapter);
        } catch (RdmaException failure) {
            System.getLogger(Endpoint.class.getName())
                    .log(Level.WARNING, "Refusing a message: " + failure.getMessage());
            transfer.refusal = Wire.NO_BUFFER;
            return true;
        }
        if (transfer.block == null) hub.agenda.addWhenPoolMayHaveRoom(session);
        else if (!stallWatch.isRunning()) watchForStall();
        return transfer.block != null;
    }

    private void watchForStall() {
        consumedAtLook = frames.consumed;
        shortagesAtLook = hub.site.arrivals.shortages();
        stallWatch.start(hub.peerTimeoutNanos);
    }

    /** A sender that stops in mid-message loses its buffer, if others wait for the pool. */
    private void onStallWatch() {
        Transfer transfer = incomplete;
        if (transfer == null || transfer.block == null || transfer.isSupplied) return;
        if (backlog > 0 || frames.consumed != consumedAtLook || hub.site.arrivals.shortages() == shortagesAtLook) {
            watchForStall();
            return;
        }
        transfer.refusal = Wire.NO_BUFFER;
        release(transfer);
    }

    private void release(Transfer transfer) {
        if (transfer.isSupplied) hub.callbacks.onAbandoned(describe(transfer));
        transfer.release();
        hub.agenda.retryStarved();
    }

    private Message describe(Transfer transfer) {
        return hub.message.of(session.peer, transfer.flags, transfer.idHigh, transfer.idLow, transfer.size);
    }

    /** Returns false if it has to wait. */
    private boolean consume(Arrival arrival) {
        if (arrival.transfer != null) return !arrival.isBeingRead && consumePart(arrival, arrival.transfer);
        if (arrival.kind() == Wire.WHOLE) return !session.isPaused && consumeWhole(arrival);
        hasFinished |= arrival.kind() == Wire.FINISH;
        frames.consumed++;
        return true;
    }

    private boolean consumeWhole(Arrival arrival) {
        int size = Wire.bodyBytes(arrival.header);
        MemorySegment bytes = arrival.copy.atLeast(size);
        if (!isIntact(arrival.header, bytes, 0, size)) return consumeRefusing(Wire.CORRUPT);
        frames.consumed++;
        deliver(hub.message
                .of(session.peer, Wire.flags(arrival.header), arrival.idHigh, arrival.idLow, size)
                .at(arrival.copy.readOnly(), 0, null));
        return true;
    }

    private boolean consumePart(Arrival part, Transfer transfer) {
        Block block = transfer.block;
        if (part.hasBeenRead
                && block != null
                && !isIntact(part.header, block.segment(), transfer.offset + part.position, part.bytes)) {
            transfer.refusal = Wire.CORRUPT;
        }
        part.hasBeenRead = false;
        boolean isWhole = part.kind() == Wire.PIECE && part.position + part.bytes == transfer.size;
        boolean isToDeliver = isWhole && transfer.refusal == Wire.PLAIN;
        if (isToDeliver && session.isPaused) return false;
        if (transfer.refusal != Wire.PLAIN && !transfer.hasToldRefusal) {
            if (!consumeRefusing(transfer.refusal)) return false;
            transfer.hasToldRefusal = true;
        } else {
            frames.consumed++;
        }
        if (isToDeliver && block != null) {
            transfer.isSupplied = false;
            deliver(describe(transfer).at(block.readOnly, transfer.offset, block));
        }
        if (isWhole || part.kind() == Wire.VOID) {
            release(transfer);
            hub.transfers.put(transfer);
        }
        return true;
    }

    private boolean consumeRefusing(int notice) {
        if (!frames.connection.hasRoom()) return false;
        frames.consumed++;
        frames.notify(notice);
        return true;
    }

    /** Once the connection has been retired. What was not delivered has not been acknowledged either. */
    void release() {
        started.addAll(waiting);
        for (Arrival arrival : started) {
            if (arrival.transfer != null) release(arrival.transfer);
        }
        if (incomplete != null) release(incomplete);
        stallWatch.stop();
        List.of(waiting, started, reading).forEach(ArrayDeque::clear);
    }
}

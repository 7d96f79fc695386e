package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.ByteOrder.BIG_ENDIAN;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.internal.util.MemoryCopies;
import io.verbena.internal.util.RawMemory;
import io.verbena.provider.soft.Atomics;
import io.verbena.provider.soft.ReceiveFiller;
import io.verbena.provider.soft.SoftDevice;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkCompletion;
import io.verbena.provider.spi.WorkOpcodes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Validates and executes the records of one incoming channel. A record that has to wait can be executed again. */
final class RequestExecutor {
    enum Outcome {
        DONE,
        NO_RECEIVE,
        /** The ring of responses is full. */
        NO_ROOM,
        INVALID,
        FORBIDDEN,
        /** The sender has revoked the source memory of a SEND by reference. */
        SOURCE_REVOKED,
        // With these two outcomes the queue pair has already failed.
        RECEIVE_TOO_SMALL,
        RECEIVE_FAILED
    }

    private static final ValueLayout.OfLong NETWORK_WORD = JAVA_LONG.withOrder(BIG_ENDIAN);
    private static final long NEXT_HEADER_IS_TRANSPORT = 0x1B;

    private final ShmCounters counters;
    private final SoftQueuePair pair;
    private final ReceiveFiller receiver;
    private final RingReader record;
    private final RingWriter responses;
    private final PeerLink link;
    private final ChannelFile channel;
    private final QueuePairType type;
    private final int source;
    private final MemorySegment routeHeader;
    /** How many bytes of the current message have been placed or, for a READ, sent back. */
    private long bytesDone;

    private boolean isDropping;

    RequestExecutor(
            ShmDevice device,
            SoftQueuePair pair,
            Gid peer,
            ChannelOffer offer,
            RingReader record,
            RingWriter responses,
            PeerLink link,
            ChannelFile channel) {
        this.link = link;
        this.channel = channel;
        this.counters = device.counters;
        this.pair = pair;
        this.receiver = pair.receiver;
        this.record = record;
        this.responses = responses;
        this.type = offer.type();
        this.source = offer.source();
        this.routeHeader = type != QueuePairType.UD
                ? MemorySegment.NULL
                : Arena.ofAuto()
                        .allocateFrom(NETWORK_WORD, 0, peer.high(), peer.low(), device.gid.high(), device.gid.low());
    }

    /** Executes the reader's current record. */
    Outcome execute() {
        int operation = record.operation();
        long immediateAndTotal = record.word(RingLayout.IMMEDIATE_AND_TOTAL);
        int immediate = (int) (immediateAndTotal >>> 32);
        long total = immediateAndTotal & 0xFFFF_FFFFL;
        if (!record.fits() || total > SoftDevice.MAX_MESSAGE_BYTES || !isKnown(operation)) return malformed();
        if (WorkOpcodes.isReadOrAtomic(operation)) return fetch(operation, total);
        if (record.has(RingLayout.FIRST)) {
            bytesDone = 0;
            isDropping = false;
        } else if (isDropping) {
            return Outcome.DONE;
        }
        if (record.has(RingLayout.BY_REFERENCE)) return receiveByReference(operation, total, immediate);
        long after = record.has(RingLayout.PLACED) ? total : bytesDone + record.payloadLength();
        if (!hasCorrectLastFlag(after, total)) return malformed();
        if (!WorkOpcodes.isSend(operation)) return write(operation, total, immediate);
        return type == QueuePairType.UD
                ? receiveDatagram(operation, total, immediate)
                : receive(operation, total, immediate);
    }

    private boolean isKnown(int operation) {
        return operation <= WorkOpcodes.FETCH_AND_ADD
                || (operation == WorkOpcodes.SEND_WITH_INVALIDATE && type == QueuePairType.RC);
    }

    private Outcome receive(int operation, long total, int immediate) {
        if (record.has(RingLayout.PLACED)) return malformed();
        Outcome placed = place(total, record.payloadAddress(), record.payloadLength());
        return placed != null
                ? placed
                : finishRecord(WorkCompletion.flagsOf(operation), record.payloadLength(), total, immediate);
    }

    /** Copies part of a SEND into its receive. Returns null on success, and otherwise the record's outcome. */
    private @Nullable Outcome place(long total, long address, long length) {
        if (!receiver.claim()) return rejectOrDrop(Outcome.NO_RECEIVE, counters.noReceive);
        if (total > receiver.capacity()) {
            receiver.fail(Status.LOC_LEN_ERR);
            return Outcome.RECEIVE_TOO_SMALL;
        }
        return receiver.place(bytesDone, RawMemory.all(), address, length) ? null : unwritable();
    }

    private Outcome receiveByReference(int operation, long total, int immediate) {
        long lengthAndKey = record.word(RingLayout.KEY);
        long length = lengthAndKey >>> 32;
        int key = (int) lengthAndKey;
        if (type != QueuePairType.RC
                || !WorkOpcodes.isSend(operation)
                || length > RingLayout.MAX_REFERENCED_BYTES
                || !hasCorrectLastFlag(bytesDone + length, total)) return malformed();
        DeviceDirectory directory = link.directory();
        if (directory == null) return Outcome.SOURCE_REVOKED;
        long memoryId = directory.memoryOf(key);
        long offset = directory.offsetOf(
                key,
                memoryId,
                record.word(RingLayout.OPERAND),
                record.word(RingLayout.ADDRESS),
                length,
                AccessFlags.REMOTE_READ);
        long address = offset < 0 ? 0 : link.imports.find(memoryId).addressOf(offset, length);
        if (address == 0) return Outcome.SOURCE_REVOKED;
        Outcome placed = place(total, address, length);
        if (placed != null) return placed;
        // Check again after the copy: the sender may reuse its memory once it revokes the key or fails the request.
        if (!directory.isStillPublished(key) || channel.isRequesterClosed()) return Outcome.SOURCE_REVOKED;
        counters.bytesByReference.addAndGet(length);
        return finishRecord(WorkCompletion.flagsOf(operation), length, total, immediate);
    }

    /** Whether the record has the LAST flag exactly when it ends the message. */
    private boolean hasCorrectLastFlag(long after, long total) {
        return record.has(RingLayout.LAST) ? after == total : after < total;
    }

    private Outcome receiveDatagram(int operation, long total, int immediate) {
        if (total != record.payloadLength() || total > ShmDevice.MTU.bytes() || !record.has(RingLayout.ADDRESSED))
            return malformed();
        if ((int) record.word(RingLayout.KEY) != pair.settings().queueKey())
            return rejectOrDrop(Outcome.FORBIDDEN, counters.forbidden);
        if (!receiver.claimIfFits(ReceiveFiller.DATAGRAM_HEADER_BYTES + total)) {
            return rejectOrDrop(Outcome.NO_RECEIVE, counters.noReceive);
        }
        long route = record.word(RingLayout.ADDRESS);
        long lengthAndHops =
                total << 16 | NEXT_HEADER_IS_TRANSPORT << 8 | Byte.toUnsignedLong(ShmAddressHandle.hopLimit(route));
        routeHeader.set(NETWORK_WORD, 0, (long) ShmAddressHandle.versionClassAndFlow(route) << 32 | lengthAndHops);
        if (!receiver.place(0, routeHeader, 0, ReceiveFiller.DATAGRAM_HEADER_BYTES)
                || !receiver.place(
                        ReceiveFiller.DATAGRAM_HEADER_BYTES, RawMemory.all(), record.payloadAddress(), total)) {
            return unwritable();
        }
        receiver.completeDatagram(
                WorkCompletion.flagsOf(operation),
                total,
                immediate,
                record.has(RingLayout.SOLICITED),
                source,
                0,
                ShmAddressHandle.serviceLevel(route));
        return Outcome.DONE;
    }

    private Outcome write(int operation, long total, int immediate) {
        boolean isPlaced = record.has(RingLayout.PLACED);
        if (type == QueuePairType.UD || (isPlaced && type != QueuePairType.RC)) return malformed();
        if (!isPlaced && !isServed(operation)) return rejectOrDrop(Outcome.INVALID, counters.forbidden);
        long address = record.word(RingLayout.ADDRESS);
        SoftRegion region = isPlaced ? null : target(operation, address, total);
        if (region == null && total > 0 && !isPlaced) return rejectOrDrop(Outcome.FORBIDDEN, counters.forbidden);
        boolean notifies = WorkOpcodes.hasImmediate(operation) && record.has(RingLayout.LAST);
        if (notifies && !receiver.claim()) return rejectOrDrop(Outcome.NO_RECEIVE, counters.noReceive);
        if (region != null) {
            long offset = region.offsetOf(address) + bytesDone;
            MemoryCopies.copyLastByteLast(
                    RawMemory.all(), record.payloadAddress(), region.segment, offset, record.payloadLength());
        }
        if (notifies) return finishRecord(WorkCompletion.IMMEDIATE | WorkCompletion.BY_WRITE, 0, total, immediate);
        bytesDone = record.has(RingLayout.LAST) ? 0 : bytesDone + record.payloadLength();
        return Outcome.DONE;
    }

    private Outcome finishRecord(int flags, long length, long total, int immediate) {
        if (!record.has(RingLayout.LAST)) {
            bytesDone += length;
            return Outcome.DONE;
        }
        if (flags == WorkCompletion.INVALIDATED && !pair.tryInvalidate(immediate)) return Outcome.INVALID;
        bytesDone = 0;
        return receiver.complete(flags, total, immediate, record.has(RingLayout.SOLICITED))
                ? Outcome.DONE
                : Outcome.RECEIVE_FAILED;
    }

    private Outcome fetch(int operation, long total) {
        boolean isAtomic = WorkOpcodes.isAtomic(operation);
        if (type != QueuePairType.RC || bytesDone > total) return malformed();
        long address = record.word(RingLayout.ADDRESS);
        if (!isServed(operation) || (isAtomic && (total != Long.BYTES || !Atomics.isAligned(address))))
            return Outcome.INVALID;
        SoftRegion region = target(operation, address, total);
        if (region == null && total > 0) return Outcome.FORBIDDEN;
        // Send at most one ring's worth at a time, so that a huge READ does not starve the worker's other tasks.
        for (long budget = RingLayout.CAPACITY; budget > 0; budget -= RingLayout.MAX_PAYLOAD) {
            int length = (int) Math.min(isAtomic ? Long.BYTES : total - bytesDone, RingLayout.MAX_PAYLOAD);
            long response = responses.reserve(0, length);
            if (response == 0) break;
            if (region != null) respond(operation, region, address, response + RingLayout.payloadOffset(0), length);
            responses.commit(operation, 0, length, 0, total);
            bytesDone += length;
            if (bytesDone < total) continue;
            bytesDone = 0;
            return Outcome.DONE;
        }
        return Outcome.NO_ROOM;
    }

    private void respond(int operation, SoftRegion region, long address, long payload, int length) {
        long offset = region.offsetOf(address);
        if (operation == WorkOpcodes.READ) {
            MemoryCopies.copy(region.segment, offset + bytesDone, RawMemory.all(), payload, length);
            return;
        }
        long old = Atomics.apply(
                operation, region.segment, offset, record.word(RingLayout.OPERAND), record.word(RingLayout.EXPECTED));
        RawMemory.setLong(payload, old);
    }

    private boolean isServed(int operation) {
        return (pair.settings().rights() & WorkOpcodes.requiredAccess(operation)) != 0;
    }

    /** Returns null on a bad key, and also for an empty request, whose key does not matter. */
    private @Nullable SoftRegion target(int operation, long address, long total) {
        if (total == 0) return null;
        return pair.findRemote(
                (int) record.word(RingLayout.KEY), address, total, WorkOpcodes.requiredAccess(operation));
    }

    /** RC reports {@code outcome} to the requester. UC and UD drop the message instead. */
    private Outcome rejectOrDrop(Outcome outcome, AtomicLong drops) {
        if (type == QueuePairType.RC) return outcome;
        drops.incrementAndGet();
        isDropping = true;
        return Outcome.DONE;
    }

    private Outcome unwritable() {
        receiver.fail(Status.LOC_PROT_ERR);
        return Outcome.RECEIVE_FAILED;
    }

    private Outcome malformed() {
        counters.malformed.incrementAndGet();
        return Outcome.INVALID;
    }
}

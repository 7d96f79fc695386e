package io.verbena.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.ByteOrder.BIG_ENDIAN;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.soft.Atomics;
import io.verbena.soft.Copies;
import io.verbena.soft.Raw;
import io.verbena.soft.Receiver;
import io.verbena.soft.SoftDevice;
import io.verbena.soft.SoftQueuePair;
import io.verbena.soft.SoftRegion;
import io.verbena.spi.Operation;
import io.verbena.spi.Rights;
import io.verbena.spi.WorkCompletion;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Checks and carries out the records of one incoming channel. A record that has to wait can be tried again. */
final class Executor {
    enum Outcome {
        DONE,
        NO_RECEIVE,
        /** In the ring of responses. */
        NO_ROOM,
        INVALID,
        FORBIDDEN,
        /** The sender has taken back what it had lent. */
        RECALLED,
        // With these two the queue pair has failed already.
        RECEIVE_TOO_SMALL,
        RECEIVE_FAILED
    }

    private static final ValueLayout.OfLong NETWORK_WORD = JAVA_LONG.withOrder(BIG_ENDIAN);
    private static final long NEXT_HEADER_IS_TRANSPORT = 0x1B;

    private final ShmCounters counters;
    private final SoftQueuePair pair;
    private final Receiver receiver;
    private final RingReader record;
    private final RingWriter responses;
    private final Link link;
    private final Channel channel;
    private final QueuePairType type;
    private final int source;
    private final MemorySegment routeHeader;
    /** Of the present message: how many bytes have been placed or, for a READ, sent back. */
    private long bytesDone;

    private boolean isDropping;

    Executor(
            ShmDevice device,
            SoftQueuePair pair,
            Gid peer,
            Offer offer,
            RingReader record,
            RingWriter responses,
            Link link,
            Channel channel) {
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

    /** Executes the record that the reader has found. */
    Outcome execute() {
        int operation = record.operation();
        long immediateAndTotal = record.word(Ring.IMMEDIATE_AND_TOTAL);
        int immediate = (int) (immediateAndTotal >>> 32);
        long total = immediateAndTotal & 0xFFFF_FFFFL;
        if (!record.fits() || total > SoftDevice.MAX_MESSAGE_BYTES) return malformed();
        if (Operation.fetches(operation)) return fetch(operation, total);
        if (record.has(Ring.FIRST)) {
            bytesDone = 0;
            isDropping = false;
        } else if (isDropping) {
            return Outcome.DONE;
        }
        if (record.has(Ring.LENT)) return receiveLent(operation, total, immediate);
        long after = record.has(Ring.PLACED) ? total : bytesDone + record.payloadLength();
        if (!isInPlace(after, total)) return malformed();
        if (!Operation.isSend(operation)) return write(operation, total, immediate);
        return type == QueuePairType.UD
                ? receiveDatagram(operation, total, immediate)
                : receive(operation, total, immediate);
    }

    private Outcome receive(int operation, long total, int immediate) {
        if (record.has(Ring.PLACED)) return malformed();
        Outcome placed = place(total, record.payloadAddress(), record.payloadLength());
        return placed != null
                ? placed
                : finishRecord(immediateFlag(operation), record.payloadLength(), total, immediate);
    }

    /** Copies part of a SEND into its receive. Returns null if it has, and otherwise what becomes of the record. */
    private @Nullable Outcome place(long total, long address, long length) {
        if (!receiver.claim()) return refuse(Outcome.NO_RECEIVE, counters.withoutReceive);
        if (total > receiver.capacity()) {
            receiver.fail(Status.LOC_LEN_ERR);
            return Outcome.RECEIVE_TOO_SMALL;
        }
        return receiver.place(bytesDone, Raw.all(), address, length) ? null : unwritable();
    }

    private Outcome receiveLent(int operation, long total, int immediate) {
        long lengthAndKey = record.word(Ring.KEY);
        long length = lengthAndKey >>> 32;
        int key = (int) lengthAndKey;
        if (type != QueuePairType.RC
                || !Operation.isSend(operation)
                || length > Ring.MAX_LENT_BYTES
                || !isInPlace(bytesDone + length, total)) return malformed();
        Directory directory = link.directory();
        if (directory == null) return Outcome.RECALLED;
        long memoryId = directory.memoryOf(key);
        long offset = directory.offsetOf(
                key, memoryId, record.word(Ring.OPERAND), record.word(Ring.ADDRESS), length, Rights.REMOTE_READ);
        long address = offset < 0 ? 0 : link.imports.find(memoryId).addressOf(offset, length);
        if (address == 0) return Outcome.RECALLED;
        Outcome placed = place(total, address, length);
        if (placed != null) return placed;
        // The sender may reuse its memory once it has revoked the key, or has failed the request.
        if (!directory.isStillPublished(key) || channel.requesterHasLeft()) return Outcome.RECALLED;
        counters.borrowed.addAndGet(length);
        return finishRecord(immediateFlag(operation), length, total, immediate);
    }

    /** Whether the record is marked as the last just if it ends the message. */
    private boolean isInPlace(long after, long total) {
        return record.has(Ring.LAST) ? after == total : after < total;
    }

    private Outcome receiveDatagram(int operation, long total, int immediate) {
        if (total != record.payloadLength() || total > ShmDevice.MTU.bytes() || !record.has(Ring.ADDRESSED))
            return malformed();
        if ((int) record.word(Ring.KEY) != pair.settings().queueKey())
            return refuse(Outcome.FORBIDDEN, counters.forbidden);
        if (!receiver.claimIfFits(Receiver.DATAGRAM_HEADER_BYTES + total)) {
            return refuse(Outcome.NO_RECEIVE, counters.withoutReceive);
        }
        long route = record.word(Ring.ADDRESS);
        long lengthAndHops =
                total << 16 | NEXT_HEADER_IS_TRANSPORT << 8 | Byte.toUnsignedLong(ShmRoute.hopLimit(route));
        routeHeader.set(NETWORK_WORD, 0, (long) ShmRoute.versionClassAndFlow(route) << 32 | lengthAndHops);
        if (!receiver.place(0, routeHeader, 0, Receiver.DATAGRAM_HEADER_BYTES)
                || !receiver.place(Receiver.DATAGRAM_HEADER_BYTES, Raw.all(), record.payloadAddress(), total)) {
            return unwritable();
        }
        receiver.completeDatagram(
                immediateFlag(operation),
                total,
                immediate,
                record.has(Ring.SOLICITED),
                source,
                0,
                ShmRoute.serviceLevel(route));
        return Outcome.DONE;
    }

    private Outcome write(int operation, long total, int immediate) {
        boolean isPlaced = record.has(Ring.PLACED);
        if (type == QueuePairType.UD || (isPlaced && type != QueuePairType.RC)) return malformed();
        if (!isPlaced && !isServed(operation)) return refuse(Outcome.INVALID, counters.forbidden);
        long address = record.word(Ring.ADDRESS);
        SoftRegion region = isPlaced ? null : target(operation, address, total);
        if (region == null && total > 0 && !isPlaced) return refuse(Outcome.FORBIDDEN, counters.forbidden);
        boolean notifies = Operation.hasImmediate(operation) && record.has(Ring.LAST);
        if (notifies && !receiver.claim()) return refuse(Outcome.NO_RECEIVE, counters.withoutReceive);
        if (region != null) {
            long offset = region.offsetOf(address) + bytesDone;
            Copies.copyEndingInOrder(
                    Raw.all(), record.payloadAddress(), region.segment, offset, record.payloadLength());
        }
        if (notifies) return finishRecord(WorkCompletion.IMMEDIATE | WorkCompletion.BY_WRITE, 0, total, immediate);
        bytesDone = record.has(Ring.LAST) ? 0 : bytesDone + record.payloadLength();
        return Outcome.DONE;
    }

    private Outcome finishRecord(int flags, long length, long total, int immediate) {
        if (!record.has(Ring.LAST)) {
            bytesDone += length;
            return Outcome.DONE;
        }
        bytesDone = 0;
        return receiver.complete(flags, total, immediate, record.has(Ring.SOLICITED))
                ? Outcome.DONE
                : Outcome.RECEIVE_FAILED;
    }

    private Outcome fetch(int operation, long total) {
        boolean isAtomic = Operation.isAtomic(operation);
        if (type != QueuePairType.RC || (operation != Operation.READ && !isAtomic) || bytesDone > total)
            return malformed();
        long address = record.word(Ring.ADDRESS);
        if (!isServed(operation) || (isAtomic && (total != Long.BYTES || !Atomics.isAligned(address))))
            return Outcome.INVALID;
        SoftRegion region = target(operation, address, total);
        if (region == null && total > 0) return Outcome.FORBIDDEN;
        // One ringful at a time, so that a huge READ does not keep the worker from its other tasks.
        for (long budget = Ring.CAPACITY; budget > 0; budget -= Ring.MAX_PAYLOAD) {
            int length = (int) Math.min(isAtomic ? Long.BYTES : total - bytesDone, Ring.MAX_PAYLOAD);
            long response = responses.reserve(0, length);
            if (response == 0) break;
            if (region != null) respond(operation, region, address, response + Ring.payloadOffset(0), length);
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
        if (operation == Operation.READ) {
            Copies.copy(region.segment, offset + bytesDone, Raw.all(), payload, length);
            return;
        }
        long old =
                Atomics.apply(operation, region.segment, offset, record.word(Ring.OPERAND), record.word(Ring.EXPECTED));
        Raw.setLong(payload, old);
    }

    private boolean isServed(int operation) {
        return (pair.settings().rights() & Operation.remoteRight(operation)) != 0;
    }

    /** An empty request has no target, and its key does not matter. */
    private @Nullable SoftRegion target(int operation, long address, long total) {
        if (total == 0) return null;
        return pair.regions()
                .find((int) record.word(Ring.KEY), pair.domain, address, total, Operation.remoteRight(operation));
    }

    /** What RC answers with {@code outcome}, the unreliable types drop. */
    private Outcome refuse(Outcome outcome, AtomicLong drops) {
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

    static int immediateFlag(int operation) {
        return Operation.hasImmediate(operation) ? WorkCompletion.IMMEDIATE : 0;
    }
}

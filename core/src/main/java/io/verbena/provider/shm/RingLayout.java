package io.verbena.provider.shm;

import io.verbena.provider.spi.WorkOpcodes;

/**
 * The format of a ring, which has one writer and one reader. A record takes whole 64-byte slots, so a small message is
 * one cache line, and the read that detects the message also loads it. All numbers are in the host's byte order.
 *
 * <pre>
 *  0  stamp:32 | operation:8 | flags:8 | payload length:16     written last
 *  8  immediate:32 | length of the whole message:32
 * 16  a SEND's payload; or the remote address, or a datagram's route
 * 24  the remote key or Q_Key
 * 32  a WRITE's or a datagram's payload; or an atomic's operand, and at 40 the value it expects
 * </pre>
 *
 * <p>The stamp is the slot's number since the ring began, plus one. A record may run past the ring's end into a spill
 * area, so no record is ever split. The reader publishes its position, which also serves as the acknowledgement.
 */
final class RingLayout {
    static final long SLOT = 64;
    static final long CAPACITY = 128 * 1024;
    static final int MAX_PAYLOAD = 16 * 1024;
    static final long BYTES = CAPACITY + MAX_PAYLOAD + 4096;

    static final long IMMEDIATE_AND_TOTAL = 8;
    static final long ADDRESS = 16;
    static final long KEY = 24;
    static final long OPERAND = 32;
    static final long EXPECTED = 40;

    static final int FIRST = 1;
    static final int LAST = 2;
    static final int SOLICITED = 4;
    /** The record is a WRITE with immediate whose data has already been written directly. */
    static final int PLACED = 8;
    /** The header includes the words at offsets 16 and 24. */
    static final int ADDRESSED = 16;
    /**
     * The record is part of a SEND whose data stays in the sender's memory. It holds the data's address at offset 16,
     * length:32 | key:32 at 24, and the key's domain at 32.
     */
    static final int BY_REFERENCE = 32;

    /** The limit on one record by reference, so that a long SEND does not starve the responder's other tasks. */
    static final int MAX_REFERENCED_BYTES = 1 << 20;

    private RingLayout() {}

    static long payloadOffset(int flags) {
        return (flags & ADDRESSED) == 0 ? ADDRESS : OPERAND;
    }

    static long recordBytes(int flags, int payloadLength) {
        return (payloadOffset(flags) + payloadLength + SLOT - 1) & -SLOT;
    }

    static int stampOf(long position) {
        return (int) (position >>> 6) + 1;
    }

    static long header(long position, int operation, int flags, int payloadLength) {
        return (long) stampOf(position) << 32 | (long) operation << 24 | (long) flags << 16 | payloadLength;
    }

    static int flagsFor(int operation, boolean datagram) {
        return datagram || !WorkOpcodes.isSend(operation) ? ADDRESSED : 0;
    }
}

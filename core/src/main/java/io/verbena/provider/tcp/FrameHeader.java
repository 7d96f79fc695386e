package io.verbena.provider.tcp;

import io.verbena.base.Status;
import io.verbena.provider.spi.WorkOpcodes;
import java.nio.ByteBuffer;

/**
 * The reusable header of one frame on a connection, which its payload follows. Little-endian:
 *
 * <pre>
 * opcode:1 | flags and timeout:1 | credits:2 | acknowledged:4 | length:4 | immediate:4
 * address:8 | key:4 | 0:4      only in a WRITE, a READ and an atomic
 * operand:8 | expected:8       only in an atomic
 * </pre>
 *
 * A request's opcode is one of the {@link WorkOpcodes}. Each end counts its requests from 0, so a bind or an
 * invalidation has a frame too, which only counts.
 */
final class FrameHeader {
    /** Carries the data or the old value for the first request that it does not acknowledge. */
    static final int RESPONSE = 16;

    static final int ACK = 17;

    /** Fails the first request that it does not acknowledge. The immediate is the code of a {@link Status}. */
    static final int NAK = 18;

    // The flags.
    static final int ACK_REQUESTED = 1;
    static final int SOLICITED = 2;

    static final int MIN_BYTES = 16;
    static final int MAX_BYTES = 48;

    int opcode;
    int flags;

    /** The exponent of the sender's timeout, from which its peer learns how often to give a sign of life. */
    int timeout;

    /** The low half of the count of the peer's requests that have been executed and answered. */
    int acknowledged;

    /** See {@link ReceiveCredits}. */
    int credits;

    long length;
    int immediate;
    long address;
    int key;
    long operand;
    long expected;

    /** Returns the size of a header with this opcode, or 0 if the opcode is unknown. */
    static int bytesOf(int opcode) {
        return switch (opcode) {
            case WorkOpcodes.SEND,
                    WorkOpcodes.SEND_WITH_IMMEDIATE,
                    WorkOpcodes.SEND_WITH_INVALIDATE,
                    WorkOpcodes.BIND_WINDOW,
                    WorkOpcodes.INVALIDATE_WINDOW,
                    RESPONSE,
                    ACK,
                    NAK -> MIN_BYTES;
            case WorkOpcodes.WRITE, WorkOpcodes.WRITE_WITH_IMMEDIATE, WorkOpcodes.READ -> 2 * MIN_BYTES;
            case WorkOpcodes.COMPARE_AND_SWAP, WorkOpcodes.FETCH_AND_ADD -> MAX_BYTES;
            default -> 0;
        };
    }

    boolean has(int flag) {
        return (flags & flag) != 0;
    }

    long payloadBytes() {
        return opcode < WorkOpcodes.READ || opcode == WorkOpcodes.SEND_WITH_INVALIDATE || opcode == RESPONSE
                ? length
                : 0;
    }

    /** Takes a whole header from the buffer. */
    void read(SocketBuffer source) {
        ByteBuffer bytes = source.bytes;
        int at = source.start;
        int first = bytes.getInt(at);
        opcode = first & 0xFF;
        flags = first >>> 8 & (ACK_REQUESTED | SOLICITED);
        timeout = first >>> 10 & 0x1F;
        credits = first >>> 16;
        acknowledged = bytes.getInt(at + 4);
        length = Integer.toUnsignedLong(bytes.getInt(at + 8));
        immediate = bytes.getInt(at + 12);
        int size = bytesOf(opcode);
        source.start += size;
        if (size == MIN_BYTES) return;
        address = bytes.getLong(at + 16);
        key = bytes.getInt(at + 24);
        if (size < MAX_BYTES) return;
        operand = bytes.getLong(at + 32);
        expected = bytes.getLong(at + 40);
    }

    void write(SocketBuffer target) {
        ByteBuffer bytes = target.bytes;
        int at = target.end;
        int size = bytesOf(opcode);
        bytes.putInt(at, opcode | flags << 8 | timeout << 10 | credits << 16).putInt(at + 4, acknowledged);
        bytes.putInt(at + 8, (int) length).putInt(at + 12, immediate);
        if (size > MIN_BYTES) bytes.putLong(at + 16, address).putLong(at + 24, Integer.toUnsignedLong(key));
        if (size == MAX_BYTES) bytes.putLong(at + 32, operand).putLong(at + 40, expected);
        target.end += size;
    }
}

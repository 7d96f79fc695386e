package io.verbena.provider.roce;

import java.nio.ByteBuffer;

/**
 * The reusable headers of one packet, from the Base Transport Header on (IBTA vol. 1, 9.2 to 9.4). A field is valid
 * only if the opcode has that field's header. A packet is these headers, the payload, padding to 4 bytes, and the ICRC.
 */
public final class PacketHeaders {
    public static final int MAX_BYTES = 4096 + 64;

    static final int BASE_HEADER_BYTES = 12;
    static final int PSN_MASK = 0xFF_FFFF;
    static final int DEFAULT_PARTITION = 0xFFFF;

    // The bits of flags, which holds the second and the fifth byte of the base header without the pad count.
    static final int SOLICITED = 0x80;
    static final int MIGRATION_REQUEST = 0x40;
    static final int BACKWARD_CONGESTION = 0x4000;
    static final int VERSION = 0x0F;

    // AETH syndromes. The low five bits are credits in an ACK, and a timer in an RNR NAK.
    static final int ACK = 0x1F;
    static final int RNR_NAK = 0x20;
    static final int NAK_SEQUENCE = 0x60;
    static final int NAK_INVALID = 0x61;
    static final int NAK_ACCESS = 0x62;
    static final int NAK_OPERATION = 0x63;

    public int opcode;
    public int destinationQueuePair;
    public int psn;
    public int syndrome;
    public int payloadLength;

    int traits;
    int flags;
    int partition;
    boolean ackRequested;
    int queueKey;
    int sourceQueuePair;
    long address;
    int key;
    long totalLength;
    long operand;
    long expected;
    int msn;
    long oldValue;
    /** The immediate data or, in a SEND with invalidate, the key to invalidate. */
    int immediate;

    int payloadOffset;

    /** Returns the signed distance from an engine PSN, which never wraps, to the 24-bit PSN of a packet. */
    static int distance(long from, int packetPsn) {
        return (packetPsn - (int) from) << 8 >> 8;
    }

    boolean has(int trait) {
        return (traits & trait) != 0;
    }

    /** Resets the fields for a new outgoing packet. */
    PacketHeaders begin(int newOpcode, int queuePair, long newPsn) {
        opcode = newOpcode;
        traits = BthOpcodes.traitsOf(newOpcode);
        destinationQueuePair = queuePair;
        psn = (int) newPsn & PSN_MASK;
        flags = 0;
        partition = DEFAULT_PARTITION;
        ackRequested = false;
        payloadLength = 0;
        return this;
    }

    /** Returns false if the opcode does not allow the packet's length. An unknown opcode sets the traits to 0. */
    public boolean read(ByteBuffer bytes, int offset, int length) {
        if (length < BASE_HEADER_BYTES + Icrc.BYTES || length % 4 != 0) return false;
        int first = bytes.getInt(offset);
        int second = bytes.getInt(offset + 4);
        int third = bytes.getInt(offset + 8);
        opcode = first >>> 24;
        traits = BthOpcodes.traitsOf(opcode);
        flags = (first >>> 16 & 0xCF) | (second >>> 24) << 8;
        partition = first & 0xFFFF;
        destinationQueuePair = second & PSN_MASK;
        ackRequested = third < 0;
        psn = third & PSN_MASK;
        payloadOffset = offset + headerBytes();
        payloadLength = length - headerBytes() - (first >>> 20 & 3) - Icrc.BYTES;
        if (payloadLength < 0 || (payloadLength > 0 && traits != 0 && !has(BthOpcodes.PAYLOAD))) return false;
        readExtensions(bytes, offset + BASE_HEADER_BYTES);
        return true;
    }

    private void readExtensions(ByteBuffer bytes, int at) {
        if (has(BthOpcodes.DETH)) {
            queueKey = bytes.getInt(at);
            sourceQueuePair = bytes.getInt(at + 4) & PSN_MASK;
        } else if (has(BthOpcodes.RETH | BthOpcodes.ATOMIC_ETH)) {
            address = bytes.getLong(at);
            key = bytes.getInt(at + 8);
            totalLength = has(BthOpcodes.RETH) ? Integer.toUnsignedLong(bytes.getInt(at + 12)) : Long.BYTES;
            if (has(BthOpcodes.ATOMIC_ETH)) operand = bytes.getLong(at + 12);
            if (has(BthOpcodes.ATOMIC_ETH)) expected = bytes.getLong(at + 20);
        } else if (has(BthOpcodes.AETH)) {
            syndrome = bytes.getInt(at) >>> 24;
            msn = bytes.getInt(at) & PSN_MASK;
            if (has(BthOpcodes.ATOMIC_ACK_ETH)) oldValue = bytes.getLong(at + 4);
        }
        if (has(BthOpcodes.IMMEDIATE | BthOpcodes.INVALIDATE)) immediate = bytes.getInt(payloadOffset - 4);
    }

    /** Writes the headers and padding, and returns the packet's length. The payload goes at {@link #payloadOffset}. */
    int write(ByteBuffer bytes, int offset) {
        int padding = -payloadLength & 3;
        int at = offset + BASE_HEADER_BYTES;
        payloadOffset = offset + headerBytes();
        if (padding > 0) bytes.putInt(payloadOffset + (payloadLength & -4), 0);
        bytes.putInt(offset, opcode << 24 | (flags & 0xFF) << 16 | padding << 20 | partition);
        bytes.putInt(offset + 4, (flags >>> 8) << 24 | destinationQueuePair);
        bytes.putInt(offset + 8, (ackRequested ? 1 << 31 : 0) | psn);
        if (has(BthOpcodes.DETH)) bytes.putInt(at, queueKey).putInt(at + 4, sourceQueuePair);
        if (has(BthOpcodes.RETH)) bytes.putLong(at, address).putInt(at + 8, key).putInt(at + 12, (int) totalLength);
        if (has(BthOpcodes.ATOMIC_ETH))
            bytes.putLong(at, address)
                    .putInt(at + 8, key)
                    .putLong(at + 12, operand)
                    .putLong(at + 20, expected);
        if (has(BthOpcodes.AETH)) bytes.putInt(at, syndrome << 24 | (msn & PSN_MASK));
        if (has(BthOpcodes.ATOMIC_ACK_ETH)) bytes.putLong(at + 4, oldValue);
        if (has(BthOpcodes.IMMEDIATE | BthOpcodes.INVALIDATE)) bytes.putInt(payloadOffset - 4, immediate);
        return headerBytes() + payloadLength + padding + Icrc.BYTES;
    }

    private int headerBytes() {
        return BASE_HEADER_BYTES
                + (has(BthOpcodes.DETH) ? 8 : 0)
                + (has(BthOpcodes.RETH) ? 16 : 0)
                + (has(BthOpcodes.ATOMIC_ETH) ? 28 : 0)
                + (has(BthOpcodes.AETH) ? 4 : 0)
                + (has(BthOpcodes.ATOMIC_ACK_ETH) ? 8 : 0)
                + (has(BthOpcodes.IMMEDIATE | BthOpcodes.INVALIDATE) ? 4 : 0);
    }
}

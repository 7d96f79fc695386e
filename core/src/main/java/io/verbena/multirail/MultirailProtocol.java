package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeStateMachine;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** The formats of chunks and control datagrams, all little-endian. docs/reference/wire-formats.md has the whole protocol. */
final class MultirailProtocol {
    static final ValueLayout.OfChar CHAR = JAVA_CHAR_UNALIGNED.withOrder(LITTLE_ENDIAN);
    static final ValueLayout.OfInt INT = JAVA_INT_UNALIGNED.withOrder(LITTLE_ENDIAN);
    static final ValueLayout.OfLong LONG = JAVA_LONG_UNALIGNED.withOrder(LITTLE_ENDIAN);

    static final int MAX_WINDOW = 1024;
    static final int MAX_BUFFERS = 1024;
    static final int MAX_DEVICES = 8;

    /** The index of {@code tcp} among a buffer's keys, at both ends. The other devices have the indexes below it. */
    static final int TCP_INDEX = MAX_DEVICES;

    static final int KEYS_PER_BUFFER = TCP_INDEX + 1;

    /** The id of the rail on TCP, which follows those of the pairs of other devices. */
    static final int TCP_RAIL = MAX_DEVICES * MAX_DEVICES;

    static final int MAX_DATA_PAIRS = 4;
    static final int MAX_WINDOWS_PER_BUFFER = MAX_DEVICES;
    static final int MAX_PACKETS_PER_CHUNK = 32;
    static final int MAX_FRAGMENT_BYTES = 4096;

    // The transport's fields in the handshake's offer and answer.
    static final int FIRST_SEQUENCE = HandshakeStateMachine.FIRST_TRANSPORT_FIELD;
    static final int BUFFERS = FIRST_SEQUENCE + 1;
    static final int ADDRESS = FIRST_SEQUENCE + 2;
    static final int DEVICES_WITH_UC = FIRST_SEQUENCE + 3;
    static final int TAKES_TCP = FIRST_SEQUENCE + 4;
    static final int USER = FIRST_SEQUENCE + 5;
    static final int NEEDS_SIGNALLING = FIRST_SEQUENCE + 6;

    // A control datagram begins: version:1 | kind:1 | rail:1 | flags:1 | word:4 | the receiver's channel:8
    static final byte VERSION = 3;
    static final long KIND = 1;
    static final long RAIL = 2;
    static final long FLAGS = 3;
    static final long WORD = 4;
    static final long CHANNEL = 8;
    static final int HEADER_BYTES = 16;

    // The kinds of control datagram.
    static final int PROBE = 1;
    static final int REPORT = 2;
    static final int END = 3;
    static final int SIGNAL = 4;

    // The flags of a control datagram.
    static final int WANTS_ANSWER = 1;
    static final int CONNECTED = 2;
    static final int FAILED = 4;
    static final int OWN_PAIR = 8;
    static final int BUSY = 16;
    static final int MOVED = 32;

    // A fragment begins: channel:8 | offset:8 | message:4 | serial:4 | chunk length:4 | index:1 | count:1 | too large:2
    static final long FRAGMENT_OFFSET = 8;
    static final long FRAGMENT_MESSAGE = 16;
    static final long FRAGMENT_SERIAL = 20;
    static final long FRAGMENT_CHUNK_BYTES = 24;
    static final long FRAGMENT_POSITION = 28;
    static final int FRAGMENT_HEADER_BYTES = 32;

    /** An immediate is a sequence number of 31 bits. Its top bit says whether the chunk ends its message. */
    static final int SEQUENCE_MASK = Integer.MAX_VALUE;

    private MultirailProtocol() {}

    static void writeHeader(MemorySegment memory, long at, int kind, int rail, int flags, int word, long channel) {
        memory.set(INT, at, VERSION | kind << 8 | rail << 16 | flags << 24);
        memory.set(INT, at + WORD, word);
        memory.set(LONG, at + CHANNEL, channel);
    }

    /** Returns a peer's text, without its padding and without anything that could forge a line of a log. */
    static String textOf(MemorySegment memory, long from, long to) {
        long end = to;
        while (end > from && unsigned(memory, end - 1) == 0) end--;
        return String.join(
                " ", HandshakeFields.linesOf(memory.asSlice(from, end - from).toArray(JAVA_BYTE)));
    }

    static int immediate(long sequence, boolean isLast) {
        return ((int) sequence & SEQUENCE_MASK) | (isLast ? Integer.MIN_VALUE : 0);
    }

    static boolean isLast(int immediate) {
        return immediate < 0;
    }

    /** Returns the sequence number with these low bits that is nearest to {@code near}. */
    static long sequenceOf(int bits, long near) {
        return near + ((bits - (int) near) << 1 >> 1);
    }

    /** Returns the count with this low half that is nearest to {@code near}. */
    static long countOf(int bits, long near) {
        return near + (bits - (int) near);
    }

    static int unsigned(MemorySegment memory, long offset) {
        return Byte.toUnsignedInt(memory.get(JAVA_BYTE, offset));
    }
}

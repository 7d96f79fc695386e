package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.QueuePairType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A reusable message on the socket between two devices: a version byte, a kind byte, padding, and two words from offset
 * 8. The receiver skips a message of an unknown kind, and ends the link on a message of another version.
 */
final class SocketMessage {
    /** Carries the two halves of the sender's GID, and its directory file. This is the first message each way. */
    static final int HELLO = 1;
    /** Carries a {@link ChannelOffer}, and the file of the new channel. */
    static final int OFFER_CHANNEL = 2;
    /** Carries the id of a doorbell for the receiver to ring. */
    static final int WAKE = 3;
    /** Carries the id of a memory file that the sender would like to map. */
    static final int REQUEST_MEMORY = 4;
    /** Answers {@link #REQUEST_MEMORY} with the id, with 1 if the file is open for reading only, and with the file. */
    static final int MEMORY = 5;
    /** Carries the id of a memory file that is no longer registered. */
    static final int UNMAP_MEMORY = 6;
    /** Carries the id of a memory file from which the sender would like to SEND by reference. */
    static final int OFFER_MEMORY = 7;
    /** Carries the id of a memory file that the sender has mapped. */
    static final int MAPPED_MEMORY = 8;

    static final int BYTES = 24;

    private static final byte VERSION = 1;
    private static final int MASK_24_BITS = 0xFF_FFFF;
    private static final List<QueuePairType> TYPES = List.of(QueuePairType.RC, QueuePairType.UC, QueuePairType.UD);

    final MemorySegment bytes = Arena.ofAuto().allocate(BYTES, Long.BYTES);

    void set(int kind, long first, long second) {
        bytes.set(JAVA_BYTE, 0, VERSION);
        bytes.set(JAVA_BYTE, 1, (byte) kind);
        bytes.set(JAVA_LONG, 8, first);
        bytes.set(JAVA_LONG, 16, second);
    }

    boolean hasKnownVersion() {
        return bytes.get(JAVA_BYTE, 0) == VERSION;
    }

    int kind() {
        return bytes.get(JAVA_BYTE, 1);
    }

    long first() {
        return bytes.get(JAVA_LONG, 8);
    }

    long second() {
        return bytes.get(JAVA_LONG, 16);
    }

    static long firstOf(ChannelOffer offer) {
        return (long) TYPES.indexOf(offer.type()) << 48 | (long) offer.source() << 24 | offer.target();
    }

    static long secondOf(ChannelOffer offer) {
        return (long) offer.doorbellId() << 24 | offer.psn();
    }

    @Nullable
    ChannelOffer offer() {
        long type = first() >>> 48;
        if (type >= TYPES.size()) return null;
        return new ChannelOffer(
                TYPES.get((int) type),
                (int) (first() >>> 24) & MASK_24_BITS,
                (int) first() & MASK_24_BITS,
                (int) second() & MASK_24_BITS,
                (int) (second() >>> 24));
    }
}

package io.verbena.provider.spi;

/**
 * A reusable completion, packed into words so that copying it takes few stores. After a failure, only the tag, status,
 * vendor error and queue pair are meaningful.
 */
public final class WorkCompletion {
    // Except for BY_WRITE, these flags have the values of ibv_wc_flags.
    public static final int GLOBAL_ROUTE_HEADER = 1;
    public static final int IMMEDIATE = 2;
    /** A WRITE with immediate consumed the receive. */
    public static final int BY_WRITE = 4;
    /** The SEND has invalidated a window, whose key takes the place of the immediate. */
    public static final int INVALIDATED = 8;

    public long tag;
    /** The queue pair number, flags and status, packed by {@link #outcome(int, int, int)}. */
    public long outcome;
    /** The length and immediate, packed by {@link #message(long, int)}. */
    public long message;
    /** A datagram's sender, packed by {@link #source(int, int, int)}. After a failure, the vendor error. */
    public long source;

    public long timestamp;

    /** Returns the flags of the receive that a request with this operation consumes, apart from {@link #BY_WRITE}. */
    public static int flagsOf(int operation) {
        return WorkOpcodes.hasImmediate(operation)
                ? IMMEDIATE
                : operation == WorkOpcodes.SEND_WITH_INVALIDATE ? INVALIDATED : 0;
    }

    public static long outcome(int queuePair, int flags, int status) {
        return (long) queuePair << 40 | (long) flags << 32 | Integer.toUnsignedLong(status);
    }

    public static long message(long length, int immediate) {
        return length << 32 | Integer.toUnsignedLong(immediate);
    }

    public static long source(int queuePair, int lid, int serviceLevel) {
        return (long) queuePair << 32 | (long) lid << 8 | serviceLevel;
    }

    public int queuePair() {
        return (int) (outcome >>> 40);
    }

    public boolean has(int flag) {
        return (outcome >>> 32 & flag) != 0;
    }

    public int status() {
        return (int) outcome;
    }

    public long length() {
        return message >>> 32;
    }

    public int immediate() {
        return (int) message;
    }

    public int sourceQueuePair() {
        return (int) (source >>> 32);
    }

    public int sourceLid() {
        return (int) source >>> 8;
    }

    public int serviceLevel() {
        return (int) source & 0xFF;
    }

    public int vendorError() {
        return status() == 0 ? 0 : (int) source;
    }

    public void copyFrom(WorkCompletion other) {
        tag = other.tag;
        outcome = other.outcome;
        message = other.message;
        source = other.source;
        timestamp = other.timestamp;
    }
}

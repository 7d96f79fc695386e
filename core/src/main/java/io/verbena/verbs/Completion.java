package io.verbena.verbs;

import io.verbena.base.Opcode;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.WorkCompletion;

/**
 * The result of one request (a work completion, {@code ibv_wc}). A completion queue reuses this object, so it is valid
 * only during the handler's call; use {@link #copy} to keep it. After a failure, only the id, status, opcode, queue
 * pair number and vendor error are meaningful.
 */
public final class Completion {
    private static final Opcode[] OPCODES = Opcode.values();

    final WorkCompletion raw = new WorkCompletion();

    private final DeviceHandle device;
    private long id;
    /** The opcode in the low eight bits, and the posted length above them. */
    private long opcodeAndLength;

    Completion(DeviceHandle device) {
        this.device = device;
    }

    @SuppressWarnings("EnumOrdinal") // The ordinal never leaves the process.
    static long packOpcodeAndLength(Opcode opcode, long length) {
        return length << 8 | opcode.ordinal();
    }

    void setRequest(long id, long opcodeAndLength) {
        this.id = id;
        this.opcodeAndLength = opcodeAndLength;
    }

    /** Returns the id that the request was posted with. */
    public long id() {
        return id;
    }

    public boolean isSuccess() {
        return raw.status() == 0;
    }

    public Status status() {
        return Status.of(raw.status());
    }

    /** Returns the device's raw status number, which identifies a {@link Status#UNKNOWN} status. */
    public int statusCode() {
        return raw.status();
    }

    public int vendorError() {
        return raw.vendorError();
    }

    /** Returns the status's explanation in plain words, or a more specific explanation if the device has one. */
    public String explanation() {
        return device.explain(status(), vendorError());
    }

    /** Throws an {@link RdmaException} that explains the status, unless the request succeeded. */
    public void checkSuccess() {
        if (!isSuccess()) throw new RdmaException(RdmaException.Kind.FAILED, this + ". " + explanation());
    }

    public Opcode opcode() {
        return has(WorkCompletion.BY_WRITE) ? Opcode.RECEIVE_WRITE : OPCODES[(int) opcodeAndLength & 0xFF];
    }

    /** Returns whether the request was a receive. Either a SEND or a WRITE with immediate may have consumed it. */
    public boolean isReceive() {
        return opcodeAndLength == packOpcodeAndLength(Opcode.RECEIVE, 0);
    }

    /** Returns whether the request was an invalidation, which is recorded with its key in the place of a length. */
    boolean isInvalidation() {
        return (byte) opcodeAndLength == (byte) packOpcodeAndLength(Opcode.INVALIDATE_WINDOW, 0);
    }

    int keyOfInvalidation() {
        return (int) (opcodeAndLength >>> 8);
    }

    /** Returns the number of bytes transferred. A received datagram counts {@link UdQueuePair#HEADER_BYTES} too. */
    public long length() {
        return !isSuccess() ? 0 : isReceive() ? raw.length() : isInvalidation() ? 0 : opcodeAndLength >>> 8;
    }

    public boolean hasImmediate() {
        return has(WorkCompletion.IMMEDIATE);
    }

    /** Returns the 32-bit immediate value that the sender attached to the received message, or 0 if there is none. */
    public int immediate() {
        return hasImmediate() ? raw.immediate() : 0;
    }

    /** Returns whether the received message has invalidated one of this end's {@link MemoryWindow}s. */
    public boolean hasInvalidatedKey() {
        return has(WorkCompletion.INVALIDATED);
    }

    /** Returns the key that the received message has invalidated, or 0 if there is none. */
    public int invalidatedKey() {
        return hasInvalidatedKey() ? raw.immediate() : 0;
    }

    /** Returns the number of the local queue pair that ran the request. */
    public int queuePairNumber() {
        return raw.queuePair();
    }

    /** Returns the number of the queue pair that sent the received datagram. */
    public int sourceQueuePairNumber() {
        return raw.sourceQueuePair();
    }

    /** Returns the LID of the port that sent the received datagram. */
    public int sourceLid() {
        return raw.sourceLid();
    }

    /** Returns the service level of the received datagram. */
    public int serviceLevel() {
        return raw.serviceLevel();
    }

    /**
     * Returns whether the first 40 bytes of a datagram's buffer hold its network header. If not, they are undefined.
     */
    public boolean hasGlobalRouteHeader() {
        return has(WorkCompletion.GLOBAL_ROUTE_HEADER);
    }

    /** Returns the time in device ticks, or 0 if timestamps are off. See {@link CompletionQueue#nanosBetween}. */
    public long timestamp() {
        return raw.timestamp;
    }

    /** Returns a copy that stays valid after the handler has returned. */
    public Completion copy() {
        var copy = new Completion(device);
        copy.setRequest(id, opcodeAndLength);
        copy.raw.copyFrom(raw);
        return copy;
    }

    private boolean has(int flag) {
        return raw.has(flag) && isSuccess() && isReceive();
    }

    @Override
    public String toString() {
        String outcome = isSuccess() ? "moved " + length() + " bytes" : "failed with " + status();
        return "%s %d on queue pair 0x%06x %s".formatted(opcode(), id, queuePairNumber(), outcome);
    }
}

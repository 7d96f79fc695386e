package io.verbena.verbs;

import io.verbena.base.Opcode;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.WorkCompletion;

/**
 * The end of one request. A completion queue reuses this object: it is valid only during the handler's call, unless it
 * is a {@link #copy}. After a failure, only the id, status, opcode, queue pair number and vendor error mean anything.
 */
public final class Completion {
    private static final Opcode[] OPCODES = Opcode.values();

    final WorkCompletion raw = new WorkCompletion();

    private final DeviceHandle device;
    private long id;
    /** The posted length, and below it eight bits for the opcode. */
    private long opcodeAndLength;

    Completion(DeviceHandle device) {
        this.device = device;
    }

    @SuppressWarnings("EnumOrdinal") // Never leaves the process.
    static long packOpcodeAndLength(Opcode opcode, long length) {
        return length << 8 | opcode.ordinal();
    }

    void setRequest(long id, long opcodeAndLength) {
        this.id = id;
        this.opcodeAndLength = opcodeAndLength;
    }

    /** The id that the request was posted with. */
    public long id() {
        return id;
    }

    public boolean isSuccess() {
        return raw.status() == 0;
    }

    public Status status() {
        return Status.of(raw.status());
    }

    /** The device's number for the status, which tells one {@link Status#UNKNOWN} from another. */
    public int statusCode() {
        return raw.status();
    }

    public int vendorError() {
        return raw.vendorError();
    }

    /** What happened, in plain words: the status's explanation, or a better one if the device has it. */
    public String explanation() {
        return device.explain(status(), vendorError());
    }

    /** Throws {@link RdmaException}, with the status explained, unless the request succeeded. */
    public void checkSuccess() {
        if (!isSuccess()) throw new RdmaException(RdmaException.Kind.FAILED, this + ". " + explanation());
    }

    public Opcode opcode() {
        return has(WorkCompletion.BY_WRITE) ? Opcode.RECEIVE_WRITE : OPCODES[(int) opcodeAndLength & 0xFF];
    }

    /** Whether the request was a receive, whatever used it up. */
    public boolean isReceive() {
        return opcodeAndLength == packOpcodeAndLength(Opcode.RECEIVE, 0);
    }

    /** The bytes that were moved. For a datagram received, that includes {@link UdQueuePair#HEADER_BYTES}. */
    public long length() {
        return !isSuccess() ? 0 : isReceive() ? raw.length() : opcodeAndLength >>> 8;
    }

    public boolean hasImmediate() {
        return has(WorkCompletion.IMMEDIATE);
    }

    /** The value that came with a receive, or 0 if none did. */
    public int immediate() {
        return hasImmediate() ? raw.immediate() : 0;
    }

    /** The local queue pair that did the work. */
    public int queuePairNumber() {
        return raw.queuePair();
    }

    /** The queue pair that sent a datagram. */
    public int sourceQueuePairNumber() {
        return raw.sourceQueuePair();
    }

    /** The LID of the port that sent a datagram. */
    public int sourceLid() {
        return raw.sourceLid();
    }

    /** The service level that a datagram came with. */
    public int serviceLevel() {
        return raw.serviceLevel();
    }

    /** Whether the first 40 bytes of a datagram's buffer hold its network header. If not, they are undefined. */
    public boolean hasGlobalRouteHeader() {
        return has(WorkCompletion.GLOBAL_ROUTE_HEADER);
    }

    /** The device's clock, in its own ticks, or 0 without timestamps. See {@link CompletionQueue#nanosBetween}. */
    public long timestamp() {
        return raw.timestamp;
    }

    /** A completion that stays as it is. */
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

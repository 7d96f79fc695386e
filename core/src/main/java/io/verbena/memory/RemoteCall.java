package io.verbena.memory;

import io.verbena.internal.runtime.Promise;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Objects;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * One call of {@link RemoteMemory} that has not ended at once. It goes out in steps, each of which is one operation of the
 * lane. Only a call whose bytes are copied through the staging buffer can have more than one.
 */
final class RemoteCall<T> {
    final Operation operation;

    /** The address of an atomic, or of a transfer's first byte. */
    final long address;

    /** The local ranges of a read or a write, each with its global offset. Null for an atomic. */
    final @Nullable RemoteRangeList pieces;

    final long operand;
    final long expected;
    final Duration timeout;

    /** Makes the call's result from an atomic's old value, or from a transfer's length. */
    private final LongFunction<T> result;

    private @Nullable Promise<T> promise;

    /** The restarts of the server that the user had accepted when the call began. */
    int restarts;

    // Only the CallScheduler and its steps change the fields below.
    /** Whether the device works on the caller's own memory. */
    boolean isZeroCopy;

    // Where the next step begins.
    int piece;
    long offsetInPiece;

    int stepsInFlight;

    /** How many steps may have reached the server. */
    int stepsSent;

    long oldValue;

    /** The first failure of a step. The call ends or starts again once no step is in flight. */
    @Nullable
    OperationFailure failure;

    /** Runs when the last step of a call that has been given up has ended. */
    Runnable onIdle = () -> {};

    private RemoteCall(
            Operation operation,
            long address,
            @Nullable RemoteRangeList pieces,
            long operand,
            long expected,
            Duration timeout,
            LongFunction<T> result) {
        this.result = result;
        this.operation = operation;
        this.address = address;
        this.pieces = pieces;
        this.operand = operand;
        this.expected = expected;
        this.timeout = Objects.requireNonNull(timeout);
    }

    static <T> RemoteCall<T> transfer(
            Operation operation, long address, MemorySegment local, Duration timeout, LongFunction<T> result) {
        var pieces = new RemoteRangeList();
        pieces.add(local, 0, local.byteSize(), GlobalAddress.offset(address));
        return new RemoteCall<>(operation, address, pieces, 0, 0, timeout, result);
    }

    /** The call keeps the list. */
    static RemoteCall<Long> read(int server, RemoteRangeList pieces, Duration timeout) {
        return new RemoteCall<>(
                Operation.READ, GlobalAddress.of(server, pieces.remotes[0]), pieces, 0, 0, timeout, Long::valueOf);
    }

    static RemoteCall<Long> atomic(Operation operation, long address, long operand, long expected, Duration timeout) {
        return new RemoteCall<>(operation, address, null, operand, expected, timeout, Long::valueOf);
    }

    int server() {
        return GlobalAddress.node(address);
    }

    boolean hasUnsent() {
        return piece < (pieces == null ? 1 : pieces.count);
    }

    void markAllSent() {
        piece = Integer.MAX_VALUE;
    }

    void begin(Promise<T> outcome) {
        promise = outcome;
    }

    Promise<T> promise() {
        return Objects.requireNonNull(promise);
    }

    void succeed() {
        promise().succeed(result.apply(pieces == null ? oldValue : pieces.bytes));
    }

    /** A repeated write could undo another node's later write, and a repeated atomic would count twice. */
    boolean maySendAgain() {
        return operation == Operation.READ || stepsSent == 0;
    }

    void rewind() {
        piece = stepsSent = 0;
        offsetInPiece = 0;
        failure = null;
    }

    /** Says what a call that has not succeeded may have done. */
    String describeEffect() {
        if (stepsSent == 0) return "It was not sent.";
        return operation == Operation.READ
                ? "Its buffer may hold part of the bytes."
                : "It may take effect or have done so, and is not repeated.";
    }

    /** Waiting calls are kept in hash sets, and an object's first identity hash costs a call into the JVM. */
    @Override
    public int hashCode() {
        return promise().hashCode();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return this == other;
    }

    @Override
    public String toString() {
        return operation.label + " at " + GlobalAddress.format(address);
    }
}

package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Opcode;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.provider.spi.DirectAccess;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.verbs.Completion;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One generation of a lane's connection to one node: a queue pair, and the requests posted to it. A stopped connection
 * is drained, and then every operation that has no result fails, in order. Used under the lane's lock, except for
 * direct access.
 */
final class LaneConnection {
    // The marks of a request. An internal request is a probe or a keep-alive, and belongs to no operation.
    private static final int LAST_OF_OPERATION = 1;
    private static final int REPORTED = 2;
    private static final int INTERNAL = 4;

    private static final int MARK_BITS = 3;
    private static final Operation[] OPERATIONS = Operation.values();
    private static final SendFlags INLINE_UNSIGNALED = SendFlags.INLINE.and(SendFlags.UNSIGNALED);

    final RemoteNodeState peer;
    final RcQueuePair pair;
    final RemoteRegionInfo region;
    final PathProbe probe;
    final int inlineBytes;
    RemoteRegion remote;

    /** Null on a device that cannot end an operation within the call. */
    private @Nullable DirectAccess direct;

    private final LaneState state;
    private final long tagBase;
    private final long baseOffset;

    /** Two words for each request: the operation's id, and the operation's ordinal above the request's marks. */
    private final long[] requests;

    private final int mask;
    private final int depth;
    private final int signalInterval;
    private @Nullable MultiRequestOperation multiRequest;

    // Sequence numbers of requests.
    private long posted;
    private long postLimit;
    private long succeeded;
    private long completed;
    private long afterLastSignaled;
    private long afterLastUserRequest;

    private int receivesPosted;
    private int receivesToPost;

    /** The length of a split write, which the peer announces ahead of the write's immediate. */
    private long bytesAnnounced;

    private boolean hasActivity;

    /** Whether the peer's end was noticed before any request failed, as on TCP, and no operation has said so yet. */
    private boolean isDropUnreported;

    private boolean isStopped;
    private boolean isFinished;

    /** The first request of the next operation that {@link #finish} must fail. */
    private long nextToFail;

    private long failedSequence = -1;
    private Status failedStatus = Status.WR_FLUSH_ERR;
    private String failureMessage = "";

    LaneConnection(RemoteNodeState peer, LaneState state, RcQueuePair pair, LaneRecord peerRecord) {
        this.peer = peer;
        this.state = state;
        this.pair = pair;
        this.tagBase = (long) peer.node << 32;
        this.remote = peerRecord.region();
        this.direct = InternalAccess.handle(pair).newDirectAccess(remote.address(), remote.size(), remote.key());
        this.baseOffset = peerRecord.baseOffset();
        this.region = new RemoteRegionInfo(peer.node, baseOffset, remote.size(), peerRecord.incarnation());
        int mtu = pair.address().mtu().min(peerRecord.pair().mtu()).bytes();
        this.probe = new PathProbe(this, state, Math.min(mtu, Math.min(remote.size(), state.maxBytes)));
        this.inlineBytes = Math.min(pair.sizes().inlineBytes(), state.resources.options.inlineBytes());
        this.mask = state.slots - 1;
        this.requests = new long[2 * state.slots];
        this.depth = pair.sizes().sendDepth();
        this.signalInterval = Math.max(1, depth / 2);
        this.receivesToPost = pair.sizes().receiveDepth();
    }

    /** Replaces the key from the peer's record. No operation has been posted yet. */
    void useKey(int key) {
        remote = RemoteRegion.of(remote.address(), remote.size(), key);
        direct = InternalAccess.handle(pair).newDirectAccess(remote.address(), remote.size(), key);
    }

    /** Whether the send queue has room, as of the last {@link #refreshRoom}. */
    boolean hasRoom() {
        return posted < postLimit;
    }

    boolean refreshRoom() {
        if (state.pending.size() < state.maxPending || state.isClosing) postLimit = succeeded + depth;
        return hasRoom();
    }

    /** Posts an operation of one request. Like every post, this requires {@link #hasRoom}. */
    void transfer(
            Operation operation,
            long id,
            boolean isReported,
            Region local,
            long offset,
            long length,
            long at,
            int immediate) {
        boolean isSignaled = mustSignal(isReported);
        SendFlags flags = flags(isSignaled, operation != Operation.READ && length <= inlineBytes);
        try {
            if (operation == Operation.WRITE) pair.tryWrite(nextTag(), local, offset, length, remote, at, flags);
            else if (operation == Operation.READ) pair.tryRead(nextTag(), local, offset, length, remote, at, flags);
            else pair.tryWriteWithImmediate(nextTag(), local, offset, length, remote, at, immediate, flags);
            recordPosted(operation, id, marksOfLastRequest(isReported), isSignaled);
        } catch (RdmaException refusal) {
            acceptAsFailed(operation, id, refusal);
        }
    }

    void atomic(Operation operation, long id, boolean isReported, long at, long operand, long expected) {
        if ((remote.address() + at) % Long.BYTES != 0) {
            throw new IllegalArgumentException(
                    "An atomic needs memory that is aligned to 8 bytes, and offset %d of node %d is not."
                            .formatted(baseOffset + at, peer.node));
        }
        boolean isSignaled = mustSignal(isReported);
        SendFlags flags = flags(isSignaled, false);
        try {
            if (operation == Operation.FETCH_AND_ADD)
                pair.tryFetchAndAdd(nextTag(), state.scratch, resultOf(posted), remote, at, operand, flags);
            else
                pair.tryCompareAndSwap(
                        nextTag(), state.scratch, resultOf(posted), remote, at, expected, operand, flags);
            recordPosted(operation, id, marksOfLastRequest(isReported), isSignaled);
        } catch (RdmaException refusal) {
            acceptAsFailed(operation, id, refusal);
        }
    }

    boolean hasDirectAccess() {
        return direct != null;
    }

    /**
     * Reads or writes within the call, at a global offset. Returns false if the operation must be posted, which also
     * finds what is wrong with its arguments. This needs no lock, because the device checks the queue pair under its
     * own.
     */
    boolean transferDirectly(Operation operation, LocalBuffers.Buffer buffer, long address, long length, long offset) {
        DirectAccess access = Objects.requireNonNull(direct);
        boolean isDone = operation == Operation.READ
                ? access.tryRead(buffer.handle, address, length, offset - baseOffset)
                : access.tryWrite(buffer.handle, address, length, offset - baseOffset);
        if (isDone) hasActivity = true; // If a race loses this store, the peer gets one needless keep-alive.
        return isDone;
    }

    /** Like {@link #transferDirectly}. */
    boolean atomicDirectly(Operation operation, long offset, long operand, long expected) {
        int opcode = operation == Operation.FETCH_AND_ADD ? WorkOpcodes.FETCH_AND_ADD : WorkOpcodes.COMPARE_AND_SWAP;
        boolean isDone = Objects.requireNonNull(direct).tryAtomic(opcode, offset - baseOffset, operand, expected);
        if (isDone) hasActivity = true;
        return isDone;
    }

    /** Returns the value that the last successful {@link #atomicDirectly} found. */
    long oldValue() {
        return Objects.requireNonNull(direct).oldValue();
    }

    static int marksOfLastRequest(boolean isReported) {
        return isReported ? LAST_OF_OPERATION | REPORTED : LAST_OF_OPERATION;
    }

    private long resultOf(long sequence) {
        return ((long) peer.index * state.slots + (sequence & mask)) * Long.BYTES;
    }

    private void acceptAsFailed(Operation operation, long id, RdmaException refusal) {
        recordPosted(operation, id, LAST_OF_OPERATION, false);
        onRefused(posted - 1, Status.GENERAL_ERR, refusal.getMessage());
    }

    /** Breaks the connection because this request, and perhaps some before it, never reached the device. */
    void onRefused(long sequence, Status status, String why) {
        afterLastSignaled = Math.min(afterLastSignaled, succeeded);
        recordFailure(sequence, status, why);
        peer.disconnect(why);
    }

    MultiRequestOperation multiRequest() {
        if (multiRequest == null) multiRequest = new MultiRequestOperation(this, state);
        return multiRequest;
    }

    boolean isInMidOperation() {
        return multiRequest != null && multiRequest.isUnderWay;
    }

    /** Some requests are signalled although the user did not ask, because only a completion frees send queue slots. */
    boolean mustSignal(boolean isReported) {
        return isReported || posted - afterLastSignaled + 1 >= signalInterval;
    }

    static SendFlags flags(boolean isSignaled, boolean isInline) {
        if (isInline) return isSignaled ? SendFlags.INLINE : INLINE_UNSIGNALED;
        return isSignaled ? SendFlags.SIGNALED : SendFlags.UNSIGNALED;
    }

    long posted() {
        return posted;
    }

    long succeeded() {
        return succeeded;
    }

    /** The next work request's id: the node, above the low half of the sequence number. */
    long nextTag() {
        return tagBase | (posted & 0xFFFF_FFFFL);
    }

    static int nodeOf(Completion completion) {
        return (int) (completion.id() >>> 32);
    }

    @SuppressWarnings("EnumOrdinal") // Never leaves the process.
    void recordPosted(Operation operation, long id, int marks, boolean isSignaled) {
        int slot = 2 * ((int) posted++ & mask);
        requests[slot] = id;
        requests[slot + 1] = (long) operation.ordinal() << MARK_BITS | marks;
        if (marks != INTERNAL) afterLastUserRequest = posted;
        if (isSignaled) afterLastSignaled = posted;
    }

    void recordInternal(Operation operation) {
        recordPosted(operation, 0, INTERNAL, true);
    }

    private long idOf(long sequence) {
        return requests[2 * ((int) sequence & mask)];
    }

    private int marksOf(long sequence) {
        return (int) requests[2 * ((int) sequence & mask) + 1];
    }

    private Operation operationOf(long sequence) {
        return OPERATIONS[marksOf(sequence) >>> MARK_BITS];
    }

    boolean hasPosted() {
        return posted > 0;
    }

    /** Breaks the connection as the device would have, had it kept to its timeout. */
    void onSilence(String why) {
        if (!peer.isUp) probe.hasFailed = true;
        isDropUnreported = true;
        peer.disconnect(why);
    }

    /**
     * Posts an empty WRITE, which the peer's device answers. Its completion confirms earlier unsignalled requests too.
     */
    void sendKeepAlive() {
        if (!isStopped && completed >= afterLastSignaled) postEmptyWrite();
    }

    private void postEmptyWrite() {
        if (isInMidOperation()) return;
        try {
            if (pair.tryWrite(nextTag(), state.scratch, 0, 0, remote, 0)) recordInternal(Operation.WRITE);
        } catch (RdmaException refusal) {
            peer.disconnect(refusal.getMessage());
        }
    }

    /** Whether anything has completed since the last call. */
    boolean takeActivity() {
        boolean wasActive = hasActivity;
        hasActivity = false;
        return wasActive;
    }

    /** Whether any of the user's operations is not yet known to have succeeded. */
    boolean hasUnconfirmed() {
        return succeeded < afterLastUserRequest || isInMidOperation();
    }

    /** Returns a number that rises as the user's requests succeed. */
    long progress() {
        return Math.min(succeeded, afterLastUserRequest);
    }

    void onCompletion(Completion completion) {
        if (isFinished) return;
        hasActivity = true;
        if (completion.isReceive()) {
            onReceived(completion);
            return;
        }
        long sequence = completed + ((completion.id() - completed) & 0xFFFF_FFFFL);
        boolean isUnbroken = succeeded == completed;
        completed = sequence + 1;
        if (completion.isSuccess()) {
            succeeded = completed;
            if ((marksOf(sequence) & REPORTED) != 0) report(sequence);
            if (isStopped) return;
            if (!peer.isUp) probe.onProgress();
            else if (multiRequest != null) peer.resume(multiRequest);
        } else {
            // A failed request always has a completion, so the requests before the first failure have succeeded.
            if (isUnbroken) succeeded = sequence;
            onFailure(completion, sequence);
        }
    }

    private void report(long sequence) {
        if (operationOf(sequence).isAtomic()) {
            state.pending.add(
                    LaneEventQueue.ATOMIC,
                    peer.node,
                    idOf(sequence),
                    state.scratch.segment().get(JAVA_LONG, resultOf(sequence)));
        } else {
            state.pending.add(LaneEventQueue.COMPLETED, peer.node, idOf(sequence), 0);
        }
    }

    private void onReceived(Completion completion) {
        receivesPosted--;
        if (!completion.isSuccess()) {
            onFailure(completion, -1);
            return;
        }
        if (completion.opcode() == Opcode.RECEIVE && probe.awaitsConfirmation()) {
            onPeerConfirmed(completion.immediate());
            return;
        }
        // A peer sends immediates only once it is connected, and onConnected must come before their events.
        if (!peer.isUp && !isStopped) peer.exchange.onPathVerified();
        if (receivesToPost++ == 0) state.scheduleRepost(this);
        if (completion.opcode() == Opcode.RECEIVE) {
            bytesAnnounced += Integer.toUnsignedLong(completion.immediate());
        } else {
            state.pending.add(
                    LaneEventQueue.IMMEDIATE, peer.node, completion.immediate(), bytesAnnounced + completion.length());
            bytesAnnounced = 0;
        }
    }

    /** The confirmation gives the user no event, so its receive is posted again without waiting for a poll. */
    private void onPeerConfirmed(int immediate) {
        probe.onPeerConfirmed(immediate);
        receivesToPost++;
        repostReceives();
        if (!peer.isUp && !isStopped) probe.onProgress();
    }

    private void onFailure(Completion completion, long sequence) {
        if (!peer.isUp && !isStopped) probe.hasFailed = true;
        boolean isFlush = completion.status() == Status.WR_FLUSH_ERR;
        if (!isFlush) recordFailure(sequence, completion.status(), completion.explanation());
        else if (!isStopped) isDropUnreported = true;
        peer.disconnect(isFlush ? "The node has died, or has dropped the connection." : completion.explanation());
    }

    private void recordFailure(long sequence, Status status, String why) {
        if (failedStatus != Status.WR_FLUSH_ERR) return;
        failedSequence = sequence;
        failedStatus = status;
        failureMessage = why;
    }

    /** Replaces the receives that have been consumed. */
    void repostReceives() {
        try {
            for (; receivesToPost > 0 && !isStopped; receivesToPost--, receivesPosted++)
                pair.tryReceive(nextTag(), state.scratch, 0, 0);
        } catch (RdmaException refusal) {
            peer.disconnect(refusal.getMessage());
        }
    }

    boolean isStopped() {
        return isStopped;
    }

    /** The unsignalled requests that end the queue have succeeded if the first to be flushed is one posted behind them. */
    void stop() {
        isStopped = true;
        QueuePairs.stop(pair);
        if (afterLastSignaled < posted && failedSequence < 0) postEmptyWrite();
    }

    boolean isDrained() {
        return receivesPosted == 0 && completed >= afterLastSignaled;
    }

    boolean isSettled() {
        try {
            return pair.isSettled();
        } catch (RdmaException _) {
            return true; // A device that has failed writes nothing.
        }
    }

    /**
     * Fails every operation that has no result, and returns why the connection broke. If memory runs out, a second call
     * resumes where the first stopped.
     */
    String finish(String disconnectCause) {
        if (!isFinished) nextToFail = succeeded;
        isFinished = true;
        String cause = failureMessage.isEmpty() ? disconnectCause : failureMessage;
        for (long sequence = nextToFail; sequence < posted; sequence++) {
            if ((marksOf(sequence) & LAST_OF_OPERATION) != 0)
                fail(operationOf(sequence), idOf(sequence), nextToFail, sequence, cause);
            if ((marksOf(sequence) & (LAST_OF_OPERATION | INTERNAL)) != 0) nextToFail = sequence + 1;
        }
        if (multiRequest != null && multiRequest.isUnderWay) {
            fail(multiRequest.operation, multiRequest.id, nextToFail, posted, cause);
            multiRequest.isUnderWay = false;
        }
        return cause;
    }

    private void fail(Operation operation, long id, long first, long last, String cause) {
        Status status = failedSequence >= first && failedSequence <= last ? failedStatus : Status.WR_FLUSH_ERR;
        if (isDropUnreported && failedStatus == Status.WR_FLUSH_ERR) status = Status.RETRY_EXC_ERR;
        state.pending.addFailure(
                new OperationFailure(
                        peer.node,
                        id,
                        operation,
                        status,
                        OperationFailure.Remedy.of(status),
                        status == Status.WR_FLUSH_ERR ? "The lane broke: " + cause : cause),
                peer.isAborted);
        isDropUnreported = false;
    }
}

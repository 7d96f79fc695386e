package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Opcode;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.verbs.Completion;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import org.jspecify.annotations.Nullable;

/**
 * One generation of a lane to one node: a queue pair, and what has been posted to it. Once it has stopped it is drained,
 * and then every operation that has no result fails, in order. Under the lane's lock.
 */
final class LaneConnection {
    // The marks of a request.
    private static final int LAST_OF_OPERATION = 1;
    private static final int REPORTED = 2;
    private static final int PING = 4;

    private static final int MARK_BITS = 3;
    private static final Operation[] OPERATIONS = Operation.values();
    private static final SendFlags INLINE_UNSIGNALED = SendFlags.INLINE.and(SendFlags.UNSIGNALED);

    final RemoteNodeState link;
    final RcQueuePair pair;
    final RemoteRegion remote;
    final int inlineBytes;

    private final LaneState works;
    private final long tagBase;
    private final long baseOffset;
    private final long remoteBytes;

    /** Two words for each request: its operation's id, and that operation above its marks. */
    private final long[] ledger;

    private final int mask;
    private final int depth;
    private final int signalInterval;
    private @Nullable MultiRequestOperation chain;

    // Sequence numbers of requests.
    private long posted;
    private long ceiling;
    private long retired;
    private long answered;
    private long afterLastSignaled;
    private long afterLastOfUser;

    private int receivesPosted;
    private int receivesOwed;

    /** What has come ahead of the next immediate, of a write that was split. */
    private long bytesAnnounced;

    private boolean hasHeard;
    private boolean isStopped;
    private boolean isFinished;

    /** The first request whose operation {@link #finish} has yet to fail. */
    private long unfailed;

    private long culprit = -1;
    private Status culpritStatus = Status.WR_FLUSH_ERR;
    private String culpritWords = "";

    LaneConnection(RemoteNodeState link, LaneState works, RcQueuePair pair, LaneRecord peer) {
        this.link = link;
        this.works = works;
        this.pair = pair;
        this.tagBase = (long) link.node << 32;
        this.remote = peer.region();
        this.remoteBytes = remote.size();
        this.baseOffset = peer.baseOffset();
        this.inlineBytes = Math.min(pair.sizes().inlineBytes(), works.home.options.inlineBytes());
        this.mask = works.slots - 1;
        this.ledger = new long[2 * works.slots];
        this.depth = pair.sizes().sendDepth();
        this.signalInterval = Math.max(1, depth / 2);
        this.receivesOwed = pair.sizes().receiveDepth();
    }

    /** Where a global offset is in the remote region. Throws unless the whole range is. */
    long locate(long offset, long length) {
        long inRegion = offset - baseOffset;
        if (inRegion < 0 || length > remoteBytes - inRegion) throw outside(offset, length);
        return inRegion;
    }

    private IndexOutOfBoundsException outside(long offset, long length) {
        return new IndexOutOfBoundsException(
                "%d bytes at offset %d do not lie in node %d's region, which is from %d to %d."
                        .formatted(length, offset, link.node, baseOffset, baseOffset + remoteBytes));
    }

    /** Whether it has room, by the last {@link #lookForRoom}. */
    boolean hasRoom() {
        return posted < ceiling;
    }

    boolean lookForRoom() {
        if (works.pending.size() < works.maxPending || works.isClosing) ceiling = retired + depth;
        return hasRoom();
    }

    /** An operation of one request. Like every post, it needs {@link #hasRoom}. */
    void transfer(
            Operation operation,
            long id,
            boolean isReported,
            Region region,
            long offset,
            long length,
            long at,
            int immediate) {
        boolean isSignaled = mustSignal(isReported);
        SendFlags flags = flags(isSignaled, operation != Operation.READ && length <= inlineBytes);
        try {
            if (operation == Operation.WRITE) pair.tryWrite(nextTag(), region, offset, length, remote, at, flags);
            else if (operation == Operation.READ) pair.tryRead(nextTag(), region, offset, length, remote, at, flags);
            else pair.tryWriteWithImmediate(nextTag(), region, offset, length, remote, at, immediate, flags);
            enter(operation, id, marksOfLast(isReported), isSignaled);
        } catch (RdmaException refusal) {
            takeAsFailed(operation, id, refusal);
        }
    }

    void atomic(Operation operation, long id, boolean isReported, long at, long operand, long expected) {
        if ((remote.address() + at) % Long.BYTES != 0) {
            throw new IllegalArgumentException(
                    "An atomic needs memory that is aligned to 8 bytes, and offset %d of node %d is not."
                            .formatted(baseOffset + at, link.node));
        }
        boolean isSignaled = mustSignal(isReported);
        SendFlags flags = flags(isSignaled, false);
        try {
            if (operation == Operation.FETCH_AND_ADD)
                pair.tryFetchAndAdd(nextTag(), works.scratch, resultOf(posted), remote, at, operand, flags);
            else
                pair.tryCompareAndSwap(
                        nextTag(), works.scratch, resultOf(posted), remote, at, expected, operand, flags);
            enter(operation, id, marksOfLast(isReported), isSignaled);
        } catch (RdmaException refusal) {
            takeAsFailed(operation, id, refusal);
        }
    }

    static int marksOfLast(boolean isReported) {
        return isReported ? LAST_OF_OPERATION | REPORTED : LAST_OF_OPERATION;
    }

    private long resultOf(long sequence) {
        return ((long) link.index * works.slots + (sequence & mask)) * Long.BYTES;
    }

    private void takeAsFailed(Operation operation, long id, RdmaException refusal) {
        enter(operation, id, LAST_OF_OPERATION, false);
        onRefused(posted - 1, Status.GENERAL_ERR, refusal.getMessage());
    }

    /** The request with this number, and perhaps some before it, never reached the device. */
    void onRefused(long sequence, Status status, String why) {
        afterLastSignaled = Math.min(afterLastSignaled, retired);
        blame(sequence, status, why);
        link.breakDown(why);
    }

    /** For operations of several requests. */
    MultiRequestOperation chain() {
        if (chain == null) chain = new MultiRequestOperation(this, works);
        return chain;
    }

    boolean isInMidOperation() {
        return chain != null && chain.isUnderWay();
    }

    /** Now and then a request is signalled unasked, because only a completion frees places in the queue. */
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

    /** The next request's id for the verbs: the node, above the low half of the sequence number. */
    long nextTag() {
        return tagBase | (posted & 0xFFFF_FFFFL);
    }

    static int nodeOf(Completion completion) {
        return (int) (completion.id() >>> 32);
    }

    @SuppressWarnings("EnumOrdinal") // Never leaves the process.
    void enter(Operation operation, long id, int marks, boolean isSignaled) {
        int slot = 2 * ((int) posted++ & mask);
        ledger[slot] = id;
        ledger[slot + 1] = (long) operation.ordinal() << MARK_BITS | marks;
        if (marks != PING) afterLastOfUser = posted;
        if (isSignaled) afterLastSignaled = posted;
    }

    private long idOf(long sequence) {
        return ledger[2 * ((int) sequence & mask)];
    }

    private int marksOf(long sequence) {
        return (int) ledger[2 * ((int) sequence & mask) + 1];
    }

    private Operation operationOf(long sequence) {
        return OPERATIONS[marksOf(sequence) >>> MARK_BITS];
    }

    /** An empty WRITE, which the peer's device answers. It also confirms the unsignalled requests before it. */
    void ping() {
        if (isStopped || answered < afterLastSignaled || isInMidOperation()) return;
        try {
            if (pair.tryWrite(nextTag(), works.scratch, 0, 0, remote, 0)) enter(Operation.WRITE, 0, PING, true);
        } catch (RdmaException refusal) {
            link.breakDown(refusal.getMessage());
        }
    }

    /** Whether anything has completed since the last call. */
    boolean takeHeard() {
        boolean heard = hasHeard;
        hasHeard = false;
        return heard;
    }

    /** Whether an operation is not known to have succeeded. */
    boolean hasUnconfirmed() {
        return retired < afterLastOfUser || isInMidOperation();
    }

    /** Rises as the user's requests succeed. */
    long progress() {
        return Math.min(retired, afterLastOfUser);
    }

    void onCompletion(Completion completion) {
        if (isFinished) return;
        hasHeard = true;
        if (completion.isReceive()) {
            onReceived(completion);
            return;
        }
        long sequence = answered + ((completion.id() - answered) & 0xFFFF_FFFFL);
        boolean isUnbroken = retired == answered;
        answered = sequence + 1;
        if (completion.isSuccess()) {
            retired = answered;
            if ((marksOf(sequence) & REPORTED) != 0) report(sequence);
            if (chain != null && !isStopped) link.resume(chain);
        } else {
            // A failure is always signalled, so those that the first one skips have succeeded.
            if (isUnbroken) retired = sequence;
            onFailure(completion, sequence);
        }
    }

    private void report(long sequence) {
        if (operationOf(sequence).isAtomic()) {
            works.pending.add(
                    LaneEventQueue.ATOMIC,
                    link.node,
                    idOf(sequence),
                    works.scratch.segment().get(JAVA_LONG, resultOf(sequence)));
        } else {
            works.pending.add(LaneEventQueue.COMPLETED, link.node, idOf(sequence), 0);
        }
    }

    private void onReceived(Completion completion) {
        receivesPosted--;
        if (!completion.isSuccess()) {
            onFailure(completion, -1);
            return;
        }
        if (!link.isUp && !isStopped) link.pairing.onHeard();
        if (receivesOwed++ == 0) works.owe(this);
        if (completion.opcode() == Opcode.RECEIVE) {
            bytesAnnounced += Integer.toUnsignedLong(completion.immediate());
        } else {
            works.pending.add(
                    LaneEventQueue.IMMEDIATE, link.node, completion.immediate(), bytesAnnounced + completion.length());
            bytesAnnounced = 0;
        }
    }

    private void onFailure(Completion completion, long sequence) {
        boolean isFlush = completion.status() == Status.WR_FLUSH_ERR;
        if (!isFlush) blame(sequence, completion.status(), completion.explanation());
        link.breakDown(isFlush ? "The node has died, or has dropped the connection." : completion.explanation());
    }

    private void blame(long sequence, Status status, String why) {
        if (culpritStatus != Status.WR_FLUSH_ERR) return;
        culprit = sequence;
        culpritStatus = status;
        culpritWords = why;
    }

    /** Posts a receive for each that has been used up. */
    void repay() {
        try {
            for (; receivesOwed > 0 && !isStopped; receivesOwed--, receivesPosted++)
                pair.tryReceive(nextTag(), works.scratch, 0, 0);
        } catch (RdmaException refusal) {
            link.breakDown(refusal.getMessage());
        }
    }

    boolean isStopped() {
        return isStopped;
    }

    void stop() {
        isStopped = true;
        QueuePairs.stop(pair);
    }

    boolean isDrained() {
        return receivesPosted == 0 && answered >= afterLastSignaled;
    }

    boolean isSettled() {
        try {
            return pair.isSettled();
        } catch (RdmaException _) {
            return true; // A device that has failed writes nothing.
        }
    }

    /** Fails every operation that has no result, and returns why the connection broke. A second call goes on where the first stopped. */
    String finish(String firstSign) {
        if (!isFinished) unfailed = retired;
        isFinished = true;
        String cause = culpritWords.isEmpty() ? firstSign : culpritWords;
        for (long sequence = unfailed; sequence < posted; sequence++) {
            if ((marksOf(sequence) & LAST_OF_OPERATION) != 0)
                fail(operationOf(sequence), idOf(sequence), unfailed, sequence, cause);
            if ((marksOf(sequence) & (LAST_OF_OPERATION | PING)) != 0) unfailed = sequence + 1;
        }
        if (chain != null && chain.isUnderWay()) {
            fail(chain.operation(), chain.id(), unfailed, posted, cause);
            chain.abandon();
        }
        return cause;
    }

    private void fail(Operation operation, long id, long first, long last, String cause) {
        Status status = culprit >= first && culprit <= last ? culpritStatus : Status.WR_FLUSH_ERR;
        works.pending.addFailure(
                new OperationFailure(
                        link.node,
                        id,
                        operation,
                        status,
                        OperationFailure.Remedy.of(status),
                        status == Status.WR_FLUSH_ERR ? "The lane broke: " + cause : cause),
                link.isAborted);
    }
}

package io.verbena.stream;

import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;

/** A stream's send queue: data as credits allow, acknowledgements, and the end marker. */
final class StreamSender {
    // Between two Verbena ends, an immediate has flags above its credits.
    static final int CREDITS = 0xFFFF;
    static final int PROBE = 1 << 30;
    static final int END = 1 << 31;

    private static final RemoteRegion NOWHERE = RemoteRegion.of(0, 0, 0);

    final CreditWindow credits;
    private final StreamQueues.Seat seat;
    private final RcQueuePair pair;
    private final StreamCounters tally;
    private final Block scratch;
    private final MessageBuilder draft;
    private final int messageBytes;
    private final boolean signalsEveryBurst;
    private final Queue<Block> held = new ArrayDeque<>();

    // For each signalled request, by its number: how many blocks and bytes had been handed over by then.
    private final long[] blocksUpTo;
    private final long[] bytesUpTo;
    private int requests;
    private long blocksReleased;
    private long bytesPosted;
    private long bytesEnded;
    private long lastSharedByte;
    private boolean awaitsSignal;
    private boolean isEndDue;
    private boolean isPulseDue;
    private boolean isStarved;

    /** @param signalsEveryBurst for a peer that takes no pulse, by which a close would learn that all has arrived */
    StreamSender(
            StreamQueues.Seat seat,
            ContextState contextState,
            Block scratch,
            QueueGeometry own,
            QueueGeometry peer,
            StreamCounters tally,
            boolean signalsEveryBurst) {
        this.seat = seat;
        this.pair = seat.pair;
        this.tally = tally;
        this.scratch = scratch;
        this.signalsEveryBurst = signalsEveryBurst;
        this.credits = new CreditWindow(own, peer);
        this.messageBytes = (int) Math.min(own.blockBytes(), peer.blockBytes());
        this.draft = new MessageBuilder(seat, contextState.staging, scratch, messageBytes);
        this.blocksUpTo = new long[PowersOfTwo.atLeast(pair.sizes().sendDepth())];
        this.bytesUpTo = new long[blocksUpTo.length];
    }

    int append(ByteBuffer source) {
        int taken = 0;
        isStarved = false;
        while (source.hasRemaining() && makeRoom(true)) {
            int length = draft.copy(source);
            isStarved = length == 0 && draft.bytes() == 0;
            if (isStarved) break;
            if (length == 0) post(true); // The pool is full, so the rest goes inline in further messages.
            taken += length;
        }
        return taken;
    }

    long append(Block block, long offset, long length) {
        long taken = 0;
        isStarved = false;
        while (taken < length && makeRoom(false)) {
            int shared = draft.share(block, offset + taken, length - taken);
            if (shared == 0) {
                post(true); // The copies before it have found no block, so they go inline by themselves.
                continue;
            }
            taken += shared;
            lastSharedByte = bytesPosted + draft.bytes();
        }
        tally.bytesSentInPlace += taken;
        return taken;
    }

    /** Whether the last append stopped for want of room in the pool, of which no event tells. */
    boolean isStarved() {
        return isStarved;
    }

    /** A full message is posted only now, when it is known whether another follows. */
    private boolean makeRoom(boolean isCopy) {
        if (draft.bytes() > 0) {
            if (draft.hasRoomFor(isCopy)) return true;
            post(credits.left() == 1 || pair.sendRoom() <= QueueGeometry.SPARE + 1 || (isCopy && !draft.tryReserve()));
        }
        return hasRoom();
    }

    boolean hasRoom() {
        return credits.left() > 0 && pair.sendRoom() > QueueGeometry.SPARE;
    }

    void flush() {
        if (draft.bytes() > 0) post(true);
        draft.dropReserve();
    }

    /** The end of a burst is signalled if the burst holds blocks, so that an idle stream holds none. */
    private void post(boolean endsBurst) {
        int bytes = draft.bytes();
        awaitsSignal |= signalsEveryBurst || !draft.isInline();
        boolean isSignalled = credits.countTowardsSignal(endsBurst && awaitsSignal);
        SendFlags flags = isSignalled ? SendFlags.SIGNALED : SendFlags.UNSIGNALED;
        if (credits.spend(bytes, endsBurst)) flags = flags.and(SendFlags.SOLICITED);
        draft.post(seat.idOf(requests), credits.settle(), flags, held);
        bytesPosted += bytes;
        tally.messagesSent++;
        if (isSignalled) countSignalled();
        else requests++;
    }

    private void countSignalled() {
        int place = requests++ & (blocksUpTo.length - 1);
        blocksUpTo[place] = blocksReleased + held.size();
        bytesUpTo[place] = bytesPosted;
        awaitsSignal = false;
    }

    void onReceiveReposted() {
        credits.onReceiveReposted();
        if (credits.isAcknowledgementDue()) sendControl();
    }

    void end() {
        flush();
        isEndDue = true;
        sendControl();
    }

    /** An empty WRITE, which takes no receive. Its completion shows that the peer's device lives, and has all before it. */
    void pulse() {
        isPulseDue = true;
        sendControl();
    }

    /** One place stays free for the draft. A queue that is that full has a completion coming, which brings this call again. */
    private void sendControl() {
        if (credits.isAcknowledgementDue() && pair.sendRoom() > 1) {
            sendEmpty(credits.settle());
            tally.acknowledgementsSent++;
        }
        if (isEndDue && pair.sendRoom() > 1) {
            sendEmpty(END | credits.settle());
            isEndDue = false;
        }
        if (isPulseDue && pair.sendRoom() > 1) {
            pair.tryWrite(seat.idOf(requests), scratch.region(seat.adapter), 0, 0, NOWHERE, 0);
            countSignalled();
            isPulseDue = false;
        }
    }

    private void sendEmpty(int immediate) {
        pair.trySendWithImmediate(
                seat.idOf(requests), scratch.region(seat.adapter), 0, 0, immediate, SendFlags.SOLICITED);
        countSignalled();
    }

    /** Sends a packet of full size, of zeros. Returns false if the pool has no room for it. */
    boolean probe() {
        ByteBuffer zeros = ByteBuffer.allocate(
                Math.min(messageBytes, pair.path().port().mtu().bytes()));
        if (!draft.tryReserve()) return false;
        var _ = draft.copy(zeros);
        draft.dropReserve();
        draft.post(seat.idOf(requests), PROBE, SendFlags.SOLICITED, held);
        countSignalled();
        return true;
    }

    /** A signalled request has ended, and with it all before. Returns whether a lease of the user's was among them. */
    boolean onSent(int request) {
        int place = request & (blocksUpTo.length - 1);
        for (; blocksReleased < blocksUpTo[place]; blocksReleased++)
            held.remove().release();
        boolean wasShared = bytesEnded < lastSharedByte;
        bytesEnded = bytesUpTo[place];
        sendControl();
        return wasShared;
    }

    long heldBytes() {
        return bytesEnded >= lastSharedByte ? 0 : bytesPosted + draft.bytes() - bytesEnded;
    }

    boolean hasUnconfirmedBytes() {
        return bytesEnded < bytesPosted + draft.bytes();
    }

    /** Small messages are not signalled, but their credits show as well that they have arrived. */
    boolean hasPeerReceivedAll() {
        return !hasUnconfirmedBytes() || (draft.bytes() == 0 && credits.areAllBack());
    }

    boolean isIdle() {
        return pair.sendRoom() == pair.sizes().sendDepth();
    }

    /** The queue pair has closed. */
    void release() {
        draft.handOver(held);
        draft.dropReserve();
        while (!held.isEmpty()) held.remove().release();
        lastSharedByte = 0;
    }
}

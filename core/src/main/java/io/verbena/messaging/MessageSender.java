package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.transport.ConnectionState;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The sending half of a flow: accepts messages, turns them into records, and gives each its one result, in order. */
final class MessageSender {
    private static final int MESSAGE_BITS = 40;
    private static final long REPLY_FLOW = 1L << (MESSAGE_BITS - 1);
    private static final long MESSAGE_MASK = REPLY_FLOW - 1;
    /** Data that the peer has no buffer for leaves these frames of the window free, so that it can still be withdrawn. */
    private static final int SPARE_FRAMES = 2;

    /** A record in flight that is anything but a whole message. */
    static final class Mark {
        /** The count of records that it made. */
        long count;

        boolean endsMessage;
        /** The message that it ends. */
        long number;
        /** A piece's bytes, or the {@link LeaseGuard} of the message that it ends. */
        @Nullable
        Block block;
        /** The key to a piece, if that has one of its own. */
        @Nullable
        Region slice;
        /** The bytes of the block, if that is a copy. */
        int stagedBytes;

        @Nullable
        RdmaException failure;
    }

    // Counts of messages.
    long accepted;
    long resolved;
    long failed;
    long pushedBack;
    long bytesAccepted;

    /** Takes the results, once they have to be merged with those of the other flow. */
    @Nullable
    SendResultSequencer resultOrder;

    private final EndpointState shared;
    private final Session session;
    private final long handleBase;
    private final boolean isReplyFlow;
    private final int window;
    private final int checksumFlag;
    private final @Nullable LongConsumer tracer;
    private final ArrayDeque<QueuedSend> queue = new ArrayDeque<>(1);
    private final ArrayDeque<Mark> marks = new ArrayDeque<>(1);
    private @Nullable FrameWriter frames;
    /** It is null where peers get no key to this end's memory, so that all large messages are sent in frames. */
    private @Nullable RendezvousSender offers;

    private long peerLimit;
    /** The most that {@link #reserveWhole} takes, or -1 while it takes nothing. */
    private long directLimit = -1;

    private boolean owesWritable;
    private long acknowledged;
    /** What the peer has said against the oldest message. */
    private @Nullable RdmaException refusal;

    MessageSender(
            EndpointState shared, Session session, long serial, boolean isReplyFlow, @Nullable LongConsumer tracer) {
        this.isReplyFlow = isReplyFlow;
        this.tracer = tracer;
        this.shared = shared;
        this.session = session;
        this.handleBase = ((serial << MESSAGE_BITS) & Long.MAX_VALUE) | (isReplyFlow ? REPLY_FLOW : 0);
        this.window = shared.options.maxInFlight();
        this.checksumFlag = shared.options.checksums() ? MessagingProtocol.HAS_CHECKSUM : 0;
    }

    void start(FrameWriter connected, HandshakeFields terms) {
        frames = connected;
        if (RendezvousSender.arePossibleOn(connected.channel.adapter()))
            offers = new RendezvousSender(
                    shared, session, connected, terms.number(MessagingProtocol.FIELD_MAX_PIECE_BYTES));
        peerLimit = terms.number(MessagingProtocol.MAX_MESSAGE_BYTES);
        updateDirectLimit();
    }

    void updateDirectLimit() {
        boolean isDirect = frames != null && queue.isEmpty() && session.state() == ConnectionState.CONNECTED;
        directLimit = isDirect ? Math.min(MessagingProtocol.MAX_WHOLE_BYTES, peerLimit) : -1;
    }

    /**
     * The short cut for a small message that nothing is ahead of. Returns where its bytes go in {@link #memory}, or
     * {@link FrameChannel#NO_ROOM}, in which case {@link #enqueue} is next.
     */
    int reserveWhole(long size, int flags) {
        return size > directLimit ? FrameChannel.NO_ROOM : reserve(flags, (int) size, false);
    }

    MemorySegment memory() {
        return Objects.requireNonNull(frames).channel.buffer();
    }

    /** Returns the handle. */
    long commitWhole(int body, int size, int flags, long idHigh, long idLow) {
        writeBytes(MessagingProtocol.WHOLE, body, size, flags, idHigh, idLow, false);
        onAccepted(size);
        return handleOf(accepted++);
    }

    /** Returns the handle, or {@link Peer#BACK_PRESSURED}. */
    long trySend(Draft draft) {
        int body = reserveWhole(draft.size(), draft.flags);
        if (body < 0) return enqueue(draft);
        draft.gather(shared.contextState, memory(), body);
        return commitWhole(body, (int) draft.size(), draft.flags, draft.idHigh, draft.idLow);
    }

    /** Reserves room for any record but a small message. */
    private int reservePart(int flags, int bodyBytes) {
        return marks.size() < MessagingProtocol.MAX_PART_RECORDS
                ? reserve(flags, bodyBytes, true)
                : FrameChannel.NO_ROOM;
    }

    private int reserve(int flags, int bodyBytes, boolean isMoreToCome) {
        FrameWriter writer = Objects.requireNonNull(frames);
        if (writer.written - acknowledged >= window) return FrameChannel.NO_ROOM;
        int at = writer.reserve(MessagingProtocol.recordBytes(flags, bodyBytes), isMoreToCome);
        return at < 0 ? at : at + MessagingProtocol.bodyOffset(flags);
    }

    private void writeBytes(int kind, int body, int size, int flags, long idHigh, long idLow, boolean isMoreToCome) {
        MemorySegment memory = memory();
        int checksum = checksumFlag == 0 ? 0 : shared.checksum(memory, body, size);
        // The padding would otherwise show what the buffer last held.
        if ((size & 7) != 0) memory.set(MessagingProtocol.WORD, body + (size & -8L), lastWord(memory, body, size));
        write(body, MessagingProtocol.header(kind, flags | checksumFlag, size, checksum), idHigh, idLow, isMoreToCome);
    }

    private static long lastWord(MemorySegment memory, int body, int size) {
        return memory.get(MessagingProtocol.WORD, body + (size & -8L)) & ((1L << (8 * (size & 7))) - 1);
    }

    private void write(int body, long header, long idHigh, long idLow, boolean isMoreToCome) {
        FrameWriter writer = Objects.requireNonNull(frames);
        MemorySegment memory = writer.channel.buffer();
        int flags = MessagingProtocol.flags(header);
        long at = body - (long) MessagingProtocol.bodyOffset(flags);
        memory.set(MessagingProtocol.WORD, at, header);
        if ((flags & MessagingProtocol.HAS_ID) != 0) {
            memory.set(MessagingProtocol.WORD, at + MessagingProtocol.HEADER_BYTES, idHigh);
            memory.set(MessagingProtocol.WORD, at + MessagingProtocol.HEADER_BYTES + Long.BYTES, idLow);
        }
        writer.commit(MessagingProtocol.recordBytes(header), isMoreToCome);
    }

    private void onAccepted(long bytes) {
        bytesAccepted += bytes;
        if (tracer != null) tracer.accept(bytes);
    }

    static boolean isOfReplyFlow(long handle) {
        return (handle & REPLY_FLOW) != 0;
    }

    long handleOf(long number) {
        return handleBase | (number & MESSAGE_MASK);
    }

    /** Returns the handle, or {@link Peer#BACK_PRESSURED}. */
    long enqueue(Draft draft) {
        session.checkAccepting();
        if (queue.size() >= shared.options.queueDepth()) return pushBack();
        QueuedSend parcel = shared.parcels.take();
        boolean isTaken = false;
        try {
            isTaken = parcel.take(draft, shared.contextState, poolForCopy());
        } finally {
            if (!isTaken) parcel.release();
        }
        if (!isTaken) return pushBack();
        parcel.number = accepted++;
        parcel.messagesBefore = session.outbox.accepted;
        onAccepted(draft.size());
        queue.add(parcel);
        directLimit = -1;
        if (queue.size() == 1 && frames != null && frames.isEarly()) session.sendQueued();
        else shared.readyList.add(session);
        return handleOf(accepted - 1);
    }

    /**
     * Returns null if a copy has to wait. Copies for slow peers leave a part of their share to each peer's first, and a
     * part to frames. Beyond that they count as the user's leases, as queued large messages do, but leave most of those.
     */
    private @Nullable BlockPool poolForCopy() {
        if (shared.isStagingBelowQuarters(queue.isEmpty() ? 3 : 2)) return shared.contextState.staging;
        BlockPool leases = shared.contextState.leases;
        return leases.leasedBytes() < leases.capacity() / 4 ? leases : null;
    }

    private long pushBack() {
        pushedBack++;
        owesWritable = true;
        if (queue.size() < shared.options.queueDepth()) shared.readyList.addWhenPoolMayHaveRoom(session);
        return Peer.BACK_PRESSURED;
    }

    /** Lets the caller have a message's memory back. The message then arrives as it was sent, or not at all. */
    void withdraw(long handle, RdmaException why) {
        for (QueuedSend parcel : queue) {
            if (handleOf(parcel.number) != handle) continue;
            RdmaException failure = Objects.requireNonNullElse(parcel.failure, why);
            // Its place in the queue may be kept for long, and must not keep the caller's leases.
            parcel.release();
            parcel.failure = failure;
        }
        for (Mark mark : marks) {
            if (mark.endsMessage && mark.block != null && handleOf(mark.number) == handle) LeaseGuard.clear(mark.block);
        }
        shared.readyList.add(session);
    }

    /** Issues what the window allows. Returns the work done. */
    int pump() {
        FrameWriter writer = frames;
        if (writer == null || queue.isEmpty()) return 0;
        long before = writer.written;
        if (offers != null) offers.beginTurn();
        while (!queue.isEmpty() && issue(queue.element(), writer)) {
            QueuedSend parcel = queue.remove();
            parcel.release();
            shared.parcels.put(parcel);
        }
        updateDirectLimit();
        return (int) (writer.written - before);
    }

    /** Returns whether the parcel's last record has been written. */
    private boolean issue(QueuedSend parcel, FrameWriter writer) {
        Draft contents = parcel.contents;
        if (parcel.failure == null && contents.size() > peerLimit) parcel.failure = tooLarge(contents.size());
        if (parcel.failure != null) return issueBare(MessagingProtocol.VOID, parcel.failure);
        if (isReplyFlow && parcel.announcedAt == 0 && !session.mayReplyAfter(parcel.messagesBefore)) return false;
        if (contents.size() <= MessagingProtocol.MAX_WHOLE_BYTES) return issueWhole(contents);
        if (parcel.announcedAt == 0 && !announce(parcel)) return false;
        boolean peerHasBuffer = acknowledged >= parcel.announcedAt;
        RendezvousSender toRead = offers != null && offers.isWorthReading(contents.size()) ? offers : null;
        while (parcel.remaining() > 0) {
            boolean isIssued = toRead == null
                    ? issueData(parcel, peerHasBuffer, writer)
                    : issuePiece(parcel, peerHasBuffer, toRead);
            if (!isIssued) return parcel.failure != null && issueBare(MessagingProtocol.VOID, parcel.failure);
        }
        return issueEnd(parcel);
    }

    /** Returns false if it has to wait, or the parcel has failed. */
    private boolean issueData(QueuedSend parcel, boolean peerHasBuffer, FrameWriter writer) {
        if (!peerHasBuffer && writer.framesLeft() <= SPARE_FRAMES) return false;
        int bytes = (int) Math.min(parcel.remaining(), writer.dataRecordBytes() - MessagingProtocol.HEADER_BYTES);
        int body = reservePart(0, bytes);
        if (body < 0) return false;
        try {
            parcel.copyTo(memory(), body, bytes);
        } catch (IllegalStateException | WrongThreadException failure) {
            parcel.failForItsMemory(failure);
            return false;
        }
        writeBytes(MessagingProtocol.DATA, body, bytes, 0, 0, 0, true);
        mark(shared.marks.take(), false, null);
        return true;
    }

    /** Returns false if it has to wait, or the parcel has failed. */
    private boolean issuePiece(QueuedSend parcel, boolean peerHasBuffer, RendezvousSender large) {
        int body = reservePart(0, MessagingProtocol.PIECE_BODY_BYTES);
        Mark piece = body < 0 ? null : large.offerNext(parcel, peerHasBuffer, memory(), body);
        if (piece == null) return false;
        write(
                body,
                MessagingProtocol.header(
                        MessagingProtocol.PIECE, checksumFlag, MessagingProtocol.PIECE_BODY_BYTES, large.checksum()),
                0,
                0,
                true);
        mark(piece, false, null);
        return true;
    }

    private boolean issueEnd(QueuedSend parcel) {
        // Only a blocking send can end before its result has come.
        RendezvousSender guarding = shared.isBlocking && parcel.hasOfferedLease ? offers : null;
        int bodyBytes = guarding == null ? 0 : MessagingProtocol.GUARD_BODY_BYTES;
        int body = reservePart(0, bodyBytes);
        if (body < 0) return false;
        Mark end = guarding == null ? shared.marks.take() : guarding.guard(memory(), body);
        if (end == null) return false;
        write(body, MessagingProtocol.header(MessagingProtocol.END, 0, bodyBytes, 0), 0, 0, true);
        end.number = parcel.number;
        mark(end, true, null);
        return true;
    }

    private RdmaException tooLarge(long size) {
        return new RdmaException(
                RdmaException.Kind.REFUSED,
                "A message of %d bytes was not sent: %s takes at most %d. Split it, or raise maxMessageBytes there."
                        .formatted(size, session, peerLimit));
    }

    private boolean issueWhole(Draft contents) {
        int size = (int) contents.size();
        int body = reserve(contents.flags, size, true);
        if (body < 0) return false;
        contents.gather(shared.contextState, memory(), body);
        writeBytes(MessagingProtocol.WHOLE, body, size, contents.flags, contents.idHigh, contents.idLow, true);
        return true;
    }

    private boolean announce(QueuedSend parcel) {
        Draft contents = parcel.contents;
        int body = reservePart(contents.flags, Long.BYTES);
        if (body < 0) return false;
        memory().set(MessagingProtocol.WORD, body, contents.size());
        write(
                body,
                MessagingProtocol.header(MessagingProtocol.ANNOUNCEMENT, contents.flags, Long.BYTES, 0),
                contents.idHigh,
                contents.idLow,
                true);
        parcel.announcedAt = mark(shared.marks.take(), false, null);
        return true;
    }

    /** Returns false while a message is ahead of it, or there is no room. */
    boolean issueFinish() {
        return queue.isEmpty() && issueBare(MessagingProtocol.FINISH, null);
    }

    private boolean issueBare(int kind, @Nullable RdmaException failure) {
        int body = reservePart(0, 0);
        if (body < 0) return false;
        write(body, MessagingProtocol.header(kind, 0, 0, 0), 0, 0, true);
        mark(shared.marks.take(), failure != null, failure);
        return true;
    }

    private long mark(Mark mark, boolean endsMessage, @Nullable RdmaException failure) {
        mark.count = Objects.requireNonNull(frames).written;
        mark.endsMessage = endsMessage;
        mark.failure = failure;
        marks.add(mark);
        return mark.count;
    }

    /** Takes in the immediate of a frame of either flow. Returns false if that breaks the protocol. */
    boolean onImmediate(int immediate, FrameWriter writer) {
        long count = acknowledged + MessagingProtocol.consumedSince(acknowledged, immediate, isReplyFlow);
        int notice = MessagingProtocol.notice(immediate);
        boolean isRefusal =
                MessagingProtocol.isRefusal(notice) && MessagingProtocol.isReplyFlow(immediate) == isReplyFlow;
        if (count == acknowledged) return !isRefusal;
        if (count > writer.departed()) return false;
        writer.onAcknowledged(count);
        if (marks.isEmpty() && !isRefusal && refusal == null) {
            // The fast path is for records that are all small messages, and have all been delivered.
            int messages = (int) (count - acknowledged);
            acknowledged = count;
            for (int i = 0; i < messages; i++) report(null);
        }
        while (acknowledged < count) {
            if (++acknowledged == count && isRefusal) onRefused(notice);
            Mark mark = marks.peek();
            if (mark == null || mark.count != acknowledged) resolve(null);
            else retire(marks.remove());
        }
        return true;
    }

    private void onRefused(int notice) {
        String why = switch (notice) {
            case MessagingProtocol.CORRUPT ->
                "its checksum was wrong. Do not change a message's bytes before its result; else suspect the hardware";
            case MessagingProtocol.WITHDRAWN -> "its send had ended before it was read";
            case MessagingProtocol.NOT_ACCEPTING ->
                "it is shutting down. Send the message to another endpoint, or connect again later";
            default ->
                "it had no buffer to spare for it. Split the message, keep polling while it travels, or raise poolBytes there";
        };
        refusal = new RdmaException(RdmaException.Kind.REFUSED, "%s refused a message: %s.".formatted(session, why));
        QueuedSend head = queue.peek();
        if (head != null && head.number == resolved) head.failure = refusal;
    }

    private void retire(Mark mark) {
        boolean endsMessage = mark.endsMessage;
        RdmaException failure = mark.failure;
        release(mark);
        if (endsMessage) resolve(failure);
    }

    private void release(Mark mark) {
        if (offers != null) offers.release(mark);
        mark.failure = null;
        shared.marks.put(mark);
    }

    private void resolve(@Nullable RdmaException own) {
        RdmaException failure = own != null ? own : refusal;
        if (failure != null) {
            failed++;
            refusal = null;
        }
        report(failure);
    }

    private void report(@Nullable RdmaException failure) {
        if (resultOrder == null) shared.callbacks.onResult(session.peer, handleOf(resolved++), failure);
        else resultOrder.onResult(handleOf(resolved++), failure);
    }

    boolean hasWork() {
        return !queue.isEmpty() || owesWritable;
    }

    /** Whether every message has its result. */
    boolean isSettled() {
        return resolved == accepted;
    }

    /** Whether to tell the handler now that back pressure has ended. */
    boolean takeWritable() {
        if (!owesWritable || queue.size() >= shared.options.queueDepth()) return false;
        if (poolForCopy() == null && !isSettled()) return false;
        owesWritable = false;
        return true;
    }

    long acknowledged() {
        return acknowledged;
    }

    /** Once the peer can no longer read: frees everything, and fails each message that has no result. */
    void failAll(RdmaException cause) {
        while (!marks.isEmpty()) release(marks.remove());
        while (!queue.isEmpty()) queue.remove().release();
        while (resolved < accepted) resolve(cause);
    }
}
